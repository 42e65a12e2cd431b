"""The server as an ASGI application."""

import time
from collections.abc import Iterable
from importlib import resources
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edgecall.runtime.agent.tools import Source
from edgecall.runtime.contract import Decoder
from edgecall.serve.access import Access, read_origins
from edgecall.serve.completion import Refused, respond
from edgecall.serve.endpoint import Endpoint
from edgecall.serve.service import Service

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_PAGE_HEADERS = {
    # No inline script runs, nothing is fetched from elsewhere, and no other page can frame the Yes button.
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def create_app(
    model: Decoder,
    tools: Iterable[Source] = (),
    *,
    name: str = "edgecall",
    api_key: str | None = None,
    allow_origins: Iterable[str] = (),
    **settings: Any,
) -> Starlette:
    """An OpenAI-compatible server for one model, listed as `name`. `settings` are those of `edgecall.Agent`."""
    origins = read_origins(allow_origins, api_key)
    service = Service(model, tools, settings)
    endpoint = Endpoint(service, name)
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "edgecall"}
    declared = [tool.declaration for tool in service.agent.decider.tools.values()]
    listed = [{"name": each.name, "description": each.description, "parameters": each.parameters} for each in declared]

    async def health(request: Request) -> Response:
        return respond({"status": "ok", "requests": endpoint.requests})

    routes = [
        Route("/v1/chat/completions", endpoint.post, methods=["POST"]),
        _fixed("/v1/models", respond({"object": "list", "data": [card]})),
        _fixed("/v1/models/{name:path}", respond(card)),
        _fixed("/v1/tools", respond({"object": "list", "data": listed})),
        Route("/health", health),
        *(_fixed(path, _page_file(*file)) for path, file in _PAGE.items()),
    ]
    cors = Middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"], allow_headers=["*"])
    access = Middleware(Access, api_key, origins, public=["/health", *_PAGE])
    middleware = [cors, access] if origins else [access]
    app = Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: _no_route})
    app.state.service = service
    return app


def _fixed(path: str, response: Response) -> Route:
    async def get(request: Request) -> Response:  # a copy, since middleware adds to a response's headers
        return Response(response.body, headers=response.headers)

    return Route(path, get)


def _page_file(name: str, media_type: str) -> Response:
    content = (resources.files("edgecall.serve") / "page" / name).read_bytes()
    return Response(content, headers=_PAGE_HEADERS, media_type=media_type)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"{error.detail}. This server has POST /v1/chat/completions, GET /v1/models and GET /health."
    return Refused(error.status_code, None, message, error.headers).response()
