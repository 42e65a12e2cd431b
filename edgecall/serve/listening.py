"""The socket, and the web server on it."""

import socket

import uvicorn
from starlette.types import ASGIApp

from edgecall.runtime.errors import Error
from edgecall.serve import limits
from edgecall.serve.access import is_loopback


def listen(host: str, port: int, api_key: str | None) -> socket.socket:
    """A listening socket. Port 0 takes a free one."""
    if not (api_key or is_loopback(host)):
        raise Error(f"Other machines could reach {host!r}, so it needs an API key. Set EDGECALL_API_KEY.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        cause = getattr(error, "strerror", error)
        raise Error(f"Cannot listen on {host}, port {port}: {cause}. Choose another host or port.") from error
    # Connections inherit both.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # or a client that lost power keeps its place
    return listener


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def web_server(app: ASGIApp) -> uvicorn.Server:
    """Start it with `.run([listener])`. SIGTERM lets it finish the requests in hand."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,  # a client's address is part of its claim to a confirmation
        lifespan="off",
        ws="none",
        limit_concurrency=limits.CONNECTIONS,
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)
