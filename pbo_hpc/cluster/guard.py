"""A Dask scheduler whose every HTTP route and websocket asks for the campaign's token.

Loopback is shared with all users of a node, and TLS keys do not cover the dashboard.
"""

import hmac
from typing import Any
from urllib.parse import urlsplit

from distributed import Scheduler
from distributed.http.routing import RoutingApplication
from tornado import httputil, routing, web


class GuardedScheduler(Scheduler):
    def __init__(self, token: str, **options: Any) -> None:
        self._token = token
        super().__init__(**options)

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        super().start_http_server(*args, **kwargs)
        gate = Gate(self.http_application, self._token, f"pbo-{self.http_server.port}")
        self.http_server.request_callback = gate


class Gate(routing.Router):
    """The token comes in the link, and is kept in a cookie for the page's later requests."""

    def __init__(self, application: RoutingApplication, token: str, cookie: str) -> None:
        self._application, self._token, self._cookie = application, token, cookie
        self._refusal = web.Application(default_handler_class=_Refusal, log_function=lambda _: None)
        self._remember = self._remembering()

    def find_handler(self, request: httputil.HTTPServerRequest, **kwargs: Any) -> Any:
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
        return (self._application if admitted else self._refusal).find_handler(request, **kwargs)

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
        self.set_header("Content-Type", "text/plain")
        self.finish("This dashboard needs its token. `pbo dashboard DIR` prints the whole link.\n")
