import io
import logging

from rich.console import Console

from pbo_hpc.views.terminal.progress import Progress
from tests.views import stores


class Terminal(io.StringIO):
    def isatty(self):
        return True


def follow(writer, stream):
    """What is shown of a resumed campaign in which one more run succeeds and one fails."""
    writer.fill(5)
    writer.lease.say(state="running", dashboard="http://127.0.0.1:4321/")
    console = Console(file=stream, force_terminal=True, width=90, height=40, _environ={})
    with Progress(console) as progress:
        progress.show(writer.ledger, None, writer.lease.heartbeat)
        for result in ({"loss": 0.25}, stores.ERROR):
            writer.end(writer.start({"length": 3.0, "bend": 0.5}), result)
        writer.fit()
        writer.lease.say(state="waiting", note="Priority")
        for _ in range(2):
            progress.show(writer.ledger, writer.step, writer.lease.heartbeat)
    return stream.getvalue()


def test_a_log_gets_each_piece_of_news_once_and_no_token(begin):
    writer = begin()
    text = follow(writer, io.StringIO())
    lines = [line[20:] for line in text.splitlines()]
    assert lines[:4] == [
        "duct: 5 of 30 runs spent, 4 at a time",
        "dashboard: `pbo dashboard` gives the link",
        "waiting: Priority",
        "[6/30] run 6 done at length = 3: loss = 0.25",
    ]
    assert lines[4].startswith("[7/30] run 7 failed at length = 3: crash: =cmd|[bold]")
    assert len(lines) == 5
    assert "\x1b" not in text
    assert writer.home.token() not in text


def test_a_terminal_gets_the_link_and_a_panel(begin):
    writer, handlers = begin(), list(logging.getLogger("pbo_hpc").handlers)
    text = follow(writer, Terminal())
    for part in (writer.home.token(), "7 of 30: 6 done, 1 failed", "* profile", "[bold]"):
        assert part in text
    assert "\x1b[2J" not in text
    assert logging.getLogger("pbo_hpc").handlers == handlers


def test_a_closed_pipe_does_not_end_the_campaign(begin):
    class Closed(io.StringIO):
        def flush(self):
            raise BrokenPipeError

    assert follow(begin(), Closed()).count("\n") == 2  # the first line of each batch of news
