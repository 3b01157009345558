"""What a request must pass before anything is spent on it."""

import asyncio
import hmac
import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from tricd_hf.errors import TriCDError
from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError, error_response

# No stranger can register these names. Containers reach their host by the last two.
LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


@dataclass(frozen=True)
class AccessRules:
    """Who may use the server. By default no web page may, since any page can reach loopback.

    Args:
        key: If set, every route but /health asks for it.
        origins: The web pages that may call the server, such as "http://localhost:3000".
        hosts: Further names that `Host` may give. None takes any, for a server on a network.
    """

    key: str = ""
    origins: Sequence[str] = ()
    hosts: Sequence[str] | None = ()

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[a-z][a-z\d+.-]*://[^/*\sA-Z]+", each) for each in self.origins):
            raise TriCDError("--trust-origin takes an origin such as http://localhost:3000.")

    def check(self, headers: Headers, needs_key: bool) -> None:
        if (origin := headers.get("origin")) not in (None, *self.origins):
            raise ApiError(f"Pages at {origin!r:.200} need --trust-origin to call this API.", 403)
        # A stranger's name that resolves to loopback would make their page count as our own.
        host = _without_port(headers.get("host", ""))
        trusted = (*LOCAL_NAMES, *map(_without_port, self.hosts or ()))
        if self.hosts is not None and not (host in trusted or is_loopback(host)):
            raise ApiError(f"This server needs --trust-host to answer as {host!r:.200}.", 403)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        fits = hmac.compare_digest(given.strip().encode("latin-1"), self.key.encode())
        if self.key and needs_key and not (fits and scheme.lower() == "bearer"):
            raise ApiError("The API key is missing or wrong.", 401, code="invalid_api_key")


class AdmissionMiddleware:
    """Applies the rules, and gives each POST a place in the queue until its last byte is sent.

    Whatever a route raises becomes an error in OpenAI's form.
    """

    def __init__(self, app: ASGIApp, rules: AccessRules) -> None:
        self._app, self._rules, self._under_way = app, rules, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_post = scope["method"] == "POST"
        self._under_way += is_post
        try:
            self._rules.check(Headers(scope=scope), needs_key=scope["path"] != "/health")
            if is_post and self._under_way > limits.QUEUE:
                message = f"{limits.QUEUE} requests are under way already. Try again shortly."
                raise ApiError(message, 429, code="rate_limit_exceeded")
            await self._app(scope, receive, send)
        except Exception as error:
            await error_response(error)(scope, receive, send)
        finally:
            self._under_way -= is_post


async def read_body(request: Request) -> bytearray:
    # A browser sends a form or plain text to any address without asking the server first.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise ApiError("Send the body as JSON, with Content-Type: application/json.", 415)
    too_large = f"The body is over the limit of {limits.BODY_BYTES:,} bytes."
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise ApiError(too_large, 413)
    body = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.BODY_BYTES:
                    raise ApiError(too_large, 413)
    except TimeoutError:
        raise ApiError(f"The body took over {limits.BODY_SECONDS} seconds.", 408) from None
    return body


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address.strip("[]")).is_loopback
    except ValueError:
        return False


def _without_port(host: str) -> str:
    return re.sub(r":\d+\Z", "", host.lower())
