"""Reaching the dashboard: across controllers, through ssh, and not as another user."""

import getpass
import http.server
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pbo_hpc.views import dashboard_link
from tests.rig import Rig, until
from tests.views import browsing


def link(rig):
    return until(lambda: dashboard_link.link(rig.home, rig.heartbeat()))


def watch(rig, page, state="running"):
    address = link(rig)
    until(lambda: page.request.get(address).ok)
    page.goto(address)
    await_state(page, state)
    return address


def await_state(page, state, seconds=120):
    page.locator(".state i", has_text=state).wait_for(timeout=1000 * seconds)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def requests_to_another_server(port, page):
    """What the page sends to an unrelated server on its port, in two rounds of asking."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            until(lambda: page.title() and len(seen) >= 2)
        finally:
            server.shutdown()
    return "".join(seen)


def test_a_page_outlives_a_kill_and_ends_with_a_stop(rig, page):
    rig.hold()
    controller = rig.start()
    address = watch(rig, page)
    controller.kill()
    await_state(page, "contact lost")
    notice = page.get_by_text("No contact with the controller")
    notice.click(trial=True)  # nothing covers it
    assert rig.home.token() not in requests_to_another_server(urlsplit(address).port, page)

    controller = rig.start()
    await_state(page, "running")
    assert (link(rig), notice.count()) == (address, 0)

    fresh = rig.pbo("dashboard", "--revoke").split()[0]
    page.get_by_text("This link is no longer valid").wait_for()
    assert page.request.get(address).status == 403
    page.goto(fresh)
    await_state(page, "running")
    rig.pbo("stop", "--now")
    rig.finish(controller, code=3)
    await_state(page, "stopped")
    assert page.get_by_text("The controller has ended").is_visible()


@pytest.mark.slow
def test_a_page_waits_for_slurm_and_follows_a_hand_over(rig, slurm, page):
    rig.edit(slurm={"controller": {"walltime": "2m", "directives": []}, "directives": ["--hold"]})
    rig.pbo("submit")
    address, first = watch(rig, page, "waiting"), rig.heartbeat().process.job
    assert browsing.tile(page, "slots in use").inner_text() == "0 of 2"
    await_state(page, "handing over", 240)
    await_state(page, "waiting")
    assert (link(rig), rig.heartbeat().process.job != first) == (address, True)
    for job in until(lambda: slurm.jobs("worker")):
        slurm.call("scontrol", "release", job)
    await_state(page, "finished")
    assert browsing.tile(page, "runs spent").inner_text() == "6 of 6"


@pytest.fixture(scope="module")
def shared():
    """A running campaign in a folder that all users may read."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with closing(Rig(Path(folder) / "study")) as rig:
            rig.hold()
            rig.start()
            until(lambda: (heartbeat := rig.heartbeat()) and heartbeat.state == "running")
            yield rig


# The second user may be unable to read this Python's files, so all is imported before the switch.
AS_NOBODY = """
import encodings.idna, encodings.utf_8_sig, http.client, os, pwd, sys
import pbo_hpc.views.terminal.status, pbo_hpc.views.web.report
from pbo_hpc.cli import main
folder, port = sys.argv[1:]
nobody = pwd.getpwnam("nobody")
os.setgroups([]), os.setgid(nobody.pw_gid), os.setuid(nobody.pw_uid)
sys.stderr = sys.stdout
for words in (["status", "--json"], ["dashboard"], ["dashboard", "--revoke"], ["report"]):
    sys.argv = ["pbo", *words, folder]
    try:
        main()
    except SystemExit:
        print("=====")
web = http.client.HTTPConnection("127.0.0.1", port)
web.request("GET", "/campaign")
print(web.getresponse().status)
"""


def test_a_second_user_reads_the_status_and_not_the_dashboard(shared, tmp_path):
    address, as_root = link(shared), [] if os.geteuid() == 0 else ["sudo", "-n"]
    line = [*as_root, sys.executable, "-c", AS_NOBODY, shared.folder, str(urlsplit(address).port)]
    facts, dashboard, revoke, report, code = subprocess.check_output(line, text=True).split("=====")
    assert (json.loads(facts)["state"], json.loads(facts)["dashboard"]) == ("running", None)
    assert "only the campaign's owner may open" in dashboard
    assert "only the campaign's owner may revoke" in revoke
    assert (int(code), link(shared)) == (403, address)
    assert "read-only); name another place, as in `--to ~/report.html`" in report
    shared.pbo("report", "--to", tmp_path / "mine.html")
    assert "Lowest y against c" in (tmp_path / "mine.html").read_text()
    assert not shared.home.report.exists()


@pytest.fixture
def ssh_config(tmp_path):
    """A private sshd on loopback, and a client's configuration in which every host is that one."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key])
    port = free_port()
    (tmp_path / "known").write_text(f"private {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
    )
    (tmp_path / "ssh").write_text(
        f"HostName 127.0.0.1\nPort {port}\nIdentityFile {tmp_path}/user\nIdentityAgent none\n"
        f"UserKnownHostsFile {tmp_path}/known\nHostKeyAlias private\nBatchMode yes\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # the empty folder that sshd confines itself to
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "this test needs `sshd`"
    with subprocess.Popen([program, "-D", "-e", "-f", tmp_path / "sshd"]) as server:
        try:
            until(lambda: listens(port))
            yield tmp_path / "ssh"
        finally:
            server.terminate()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_the_printed_tunnel_reaches_the_page(shared, ssh_config, page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "login1")
        text = dashboard_link.describe(shared.home)
    command = next(line for line in text.splitlines() if line.strip().startswith("ssh "))
    assert f"-J {getpass.getuser()}@login1 " in command
    # Both ends are on one machine here, so the near end needs a port of its own.
    far, near = urlsplit(link(shared)).port, free_port()
    arguments = shlex.split(command.replace(f"-L {far}:", f"-L {near}:"))[1:]
    with subprocess.Popen(["ssh", "-F", ssh_config, *arguments], process_group=0) as tunnel:
        try:
            until(lambda: listens(near) or tunnel.poll())
            page.goto(text.split()[0].replace(f":{far}/", f":{near}/"))
            await_state(page, "running")
            assert page.faults == []
        finally:
            os.killpg(tunnel.pid, signal.SIGTERM)
    await_state(page, "contact lost")
