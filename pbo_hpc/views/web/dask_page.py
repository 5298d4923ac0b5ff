"""A page of our own in Dask's dashboard. Dask has no public way to add one, so this module alone
uses its private names."""

from collections.abc import Callable

from bokeh.document import Document
from distributed import Scheduler
from distributed.dashboard.components.scheduler import env
from distributed.dashboard.core import BokehApplication
from distributed.dashboard.scheduler import template_variables
from distributed.diagnostics.task_stream import TaskStreamPlugin
from tornado.ioloop import IOLoop


async def add_page(scheduler: Scheduler, name: str, build: Callable[[Document], None]) -> None:
    """Serve `/name`, first in the navigation. Each visit calls `build` on the scheduler's loop."""

    def open_page(_: Scheduler, variables: dict, document: Document) -> None:
        document.template = env.get_template("simple.html")
        document.template_variables.update(variables)
        build(document)

    # Left to itself, Dask records tasks only from the first visit to its task stream.
    if TaskStreamPlugin.name not in scheduler.plugins:
        scheduler.add_plugin(TaskStreamPlugin(scheduler))
    variables = template_variables(scheduler)
    variables["pages"].insert(0, name)
    page = BokehApplication({f"/{name}": open_page}, scheduler, template_variables=variables)
    scheduler.http_application.add_application(page)
    page.initialize(IOLoop.current())
    page.start()
