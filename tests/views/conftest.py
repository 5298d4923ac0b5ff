import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from pbo_hpc.views.web.report import write_report
from tests.views import browsing, stores


@pytest.fixture
def begin(tmp_path):
    """Starts a campaign with a live controller. `writer.leave()` ends that controller."""
    with ExitStack() as stack:

        def begin(**options):
            lease = stack.enter_context(Lease(Home(tmp_path / "duct")))
            writer = stores.Writer(lease, stores.settings(**options))
            writer.leave = stack.close
            return writer

        yield begin


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A campaign of 40 runs in two steps, which no test may change. Those at bend > 0.85 failed."""
    with Lease(Home(tmp_path_factory.mktemp("finished"))) as lease:
        inputs = {"bend": [0.0, 1.0], "idle": [0.0, 1.0], "density": 1.2}
        options = {
            "runs": 40,
            "inputs": inputs,
            "control": {"length": {"range": [2, 7], "unit": "m"}},
        }
        writer = stores.Writer(lease, stores.settings(**options))
        for _ in range(2):
            writer.fill(
                20, lambda point: "diverged" if point["bend"] > 0.85 else stores.duct(point)
            )
            writer.fit()
        writer.close()
    return writer


@pytest.fixture
def copied(finished, tmp_path):
    return Home(shutil.copytree(finished.home.folder, tmp_path / "copy"))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the browser tests need `chromium` on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that may reach loopback only. `page.faults` gathers its errors and other requests."""
    context = browser.new_context(viewport={"width": 1300, "height": 900})
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.faults = []

    def refuse(route):
        page.faults.append(f"request for {route.request.url}")
        route.abort()

    context.route(lambda url: not url.startswith(("file:", "http://127.0.0.1:")), refuse)
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.faults.append(line.text))
    yield page
    context.close()


@pytest.fixture
def read(page, tmp_path):
    """Writes a campaign's report, opens it with no network, and returns its text."""

    def read(home, **options):
        write_report(home, tmp_path / "report.html", **options)
        page.context.set_offline(True)
        page.goto((tmp_path / "report.html").as_uri())
        if page.locator("figure").count():
            page.wait_for_selector("body.drawn")
            page.wait_for_function(browsing.DRAWN)
        assert page.locator("figure").count() == page.locator("figure .bk-Figure").count()
        assert page.faults == []
        return page.locator("body").inner_text()

    return read
