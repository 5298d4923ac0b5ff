"""A Dask scheduler whose every HTTP route and websocket asks for the campaign's token.

Loopback is shared with all users of a node, and TLS keys do not cover the dashboard.
"""

import hmac
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

from distributed import Scheduler
from distributed.http.routing import RoutingApplication
from tornado import httputil, routing, web
from tornado.ioloop import PeriodicCallback
from tornado.iostream import IOStream

CHECK_EVERY_MS = 1000  # so long an open page can outlast its token


def proof(token: str, challenge: str) -> str:
    """Shows a page that a server knows its token, without giving the token away."""
    return hmac.new(token.encode(), challenge.encode(), "sha256").hexdigest()


class GuardedScheduler(Scheduler):
    def __init__(self, token: Callable[[], str], **options: Any) -> None:
        self._token = token
        super().__init__(**options)
        self.periodic_callbacks["token"] = PeriodicCallback(self._gate.check_pages, CHECK_EVERY_MS)

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        super().start_http_server(*args, **kwargs)
        self._gate = Gate(self.http_application, self._token, f"pbo-{self.http_server.port}")
        self.http_server.request_callback = self._gate


class Gate(routing.Router):
    """The token comes in the link, and is kept in a cookie for the page's later requests."""

    def __init__(
        self, application: RoutingApplication, token: Callable[[], str], cookie: str
    ) -> None:
        self._application, self._read_token, self._cookie = application, token, cookie
        self._token = token()
        self._websockets: WeakSet[IOStream] = WeakSet()
        self._refusal = web.Application(
            default_handler_class=_Refusal, log_function=lambda _: None, token=lambda: self._token
        )
        self._remember = self._remembering()

    def check_pages(self) -> None:
        if any(not stream.closed() for stream in self._websockets):
            self._follow_token()

    def find_handler(self, request: httputil.HTTPServerRequest, **kwargs: Any) -> Any:
        self._follow_token()
        # Bokeh's pages are applications of their own, which Dask and the Campaign tab add later.
        for each in (self._application, *self._application.applications):
            if self._remember not in each.transforms:
                each.add_transform(self._remember)
        cookie = request.cookies.get(self._cookie)
        # Browsers send cookies on behalf of pages from any port of the same host.
        origin = request.headers.get("Origin")
        own_page = origin is None or urlsplit(origin).netloc == request.host
        admitted = self._in_link(request) or (
            cookie and own_page and self._is(cookie.value.encode())
        )
        if admitted and "Upgrade" in request.headers:
            self._websockets.add(request.connection.stream)  # type: ignore[union-attr]
        return (self._application if admitted else self._refusal).find_handler(request, **kwargs)

    def _follow_token(self) -> None:
        """Take up a new token, and close the pages that were opened with the old one."""
        with suppress(OSError):  # as when the campaign's folder has been moved
            if (token := self._read_token()) != self._token:
                self._token = token
                for stream in list(self._websockets):
                    stream.close()

    def _is(self, offered: bytes) -> bool:
        return hmac.compare_digest(offered, self._token.encode())

    def _in_link(self, request: httputil.HTTPServerRequest) -> bool:
        return any(map(self._is, request.query_arguments.get("token", [])))

    def _remembering(self) -> type[web.OutputTransform]:
        gate = self

        class Remember(web.OutputTransform):
            def __init__(self, request: httputil.HTTPServerRequest) -> None:
                self._offered = gate._in_link(request)

            def transform_first_chunk(
                self, status_code: int, headers: Any, chunk: bytes, finishing: bool
            ) -> Any:
                headers["Referrer-Policy"] = "same-origin"
                if self._offered:
                    cookie = f"{gate._cookie}={gate._token}; Path=/; HttpOnly; SameSite=Lax"
                    headers.add("Set-Cookie", cookie)
                return status_code, headers, chunk

        return Remember


class _Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        if challenge := self.get_query_argument("challenge", ""):
            self.set_header("X-Pbo-Proof", proof(self.settings["token"](), challenge))
        self.set_header("Content-Type", "text/plain")
        self.finish("This dashboard needs its token. `pbo dashboard DIR` prints the whole link.\n")
