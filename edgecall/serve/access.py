"""Who may talk to the server."""

import hmac
import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from edgecall.runtime.errors import Error
from edgecall.serve.completion import Refused

_HOST = re.compile(r"(?:\[(?P<v6>[^]]+)\]|(?P<name>[^:]+))(?::\d+)?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*?#\s]+")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def read_origins(given: Iterable[str], api_key: str | None) -> list[str]:
    """Origins as a browser spells them."""
    origins = [origin.strip().lower().removesuffix("/") for origin in given]
    for origin in origins:
        if origin in ("*", "null") and not api_key:
            raise Error(f"Allowing the origin {origin!r} would let any web page use the tools. Set an API key too.")
        if origin not in ("*", "null") and not _ORIGIN.fullmatch(origin):
            raise Error(f"{origin!r} is not an origin. Give a scheme, a host and a port, as in http://localhost:3000.")
    return origins


class Access:
    """Middleware that refuses a request before its body is read."""

    def __init__(self, app: ASGIApp, api_key: str | None, origins: list[str], public: Iterable[str]) -> None:
        self._app = app
        self._key = api_key
        self._origins = origins
        self._public = frozenset(public)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = self._refusal(scope, Headers(scope=scope)) if scope["type"] == "http" else None
        await (refused.response() if refused else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope, headers: Headers) -> Refused | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._key and not _is_local(scope, host):
            message = "Without an API key, the server answers only this machine, at localhost or 127.0.0.1. Set a key."
            return Refused(403, "host_not_allowed", message)
        if origin not in (None, f"http://{host}", f"https://{host}", *self._origins) and "*" not in self._origins:
            message = "Pages from other origins may not use this server. Name yours with --allow-origin."
            return Refused(403, "origin_not_allowed", message)
        if self._key and scope["path"] not in self._public and not _has_key(headers, self._key):
            message = "The API key is missing or wrong. Send it as 'Authorization: Bearer KEY'."
            return Refused(401, "invalid_api_key", message, {"WWW-Authenticate": "Bearer"})
        return None


def _is_local(scope: Scope, host: str) -> bool:
    """A site can point its own name at 127.0.0.1, and its pages then pass for ours. Their Host gives them away."""
    named, peer = _HOST.fullmatch(host), scope.get("client")
    return bool(named and is_loopback(named["v6"] or named["name"]) and (not peer or is_loopback(peer[0])))


def _has_key(headers: Headers, key: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), key.encode())
