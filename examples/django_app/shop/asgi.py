"""The project, with stepwell's webhook addresses and approval pages under /workflows."""

from django.core.asgi import get_asgi_application
from starlette.applications import Starlette
from starlette.routing import Mount

site = get_asgi_application()

from orders.flows import wf  # noqa: E402 (models can be imported only now)

application = Starlette(routes=[Mount("/workflows", wf.asgi()), Mount("/", site)])
