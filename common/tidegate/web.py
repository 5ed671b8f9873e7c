"""What every service's HTTP side shares: the key, the shape of errors, and health."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import Message

from tidegate.keys import Keys

_MAX_REQUEST_BYTES = 256 * 1024
MAX_INTERNAL_BYTES = 8 * 1024 * 1024
"""For what one service hands to another."""
_TIME_FOR_BODY = 120
ENTRANCES = ("/v1/events", "/v1/webhooks/")
"""The paths by which events come. They are the busiest, so their routes are tried first."""


@dataclass(frozen=True)
class Service:
    """A service as a command runs it."""

    name: str
    run: Callable[[], Coroutine[Any, Any, object]]
    """Runs until cancelled."""
    ready: Callable[[], bool]
    routes: Sequence[BaseRoute] = ()


def presents(connection: HTTPConnection, key: str) -> bool:
    return hmac.compare_digest(_bearer(connection).encode(), key.encode())


def keyed_route(
    method: str, path: str, key: str | Keys, handler: Callable[[Request], Awaitable[Response]]
) -> Route:
    """A route for the operator alone: it refuses a tenant's key."""
    keys = Keys(key) if isinstance(key, str) else key

    async def checked(request: Request) -> Response:
        if _holder(request, keys):
            raise HTTPException(403, "this key is bound to a tenant; use the top-level api_key")
        return await handler(request)

    return Route(path, checked, methods=[method])


def tenant_route(
    method: str, path: str, keys: Keys, handler: Callable[[Request, str], Awaitable[Response]]
) -> Route:
    """A route that tenants may use too. The handler must keep to the tenant that it is given.

    That is the key's own. For the operator it is the one in `?tenant=`, or "" for no bound.
    """

    async def checked(request: Request) -> Response:
        bound, asked = _holder(request, keys), request.query_params.get("tenant", "")
        if bound and asked not in ("", bound):
            raise HTTPException(403, f"this key is bound to the tenant {bound!r}; name no other")
        return await handler(request, bound or asked)

    return Route(path, checked, methods=[method])


def _holder(request: Request, keys: Keys) -> str:
    if (holder := keys.holder(_bearer(request))) is None:
        raise HTTPException(
            401,
            "send `Authorization: Bearer <api_key>`; if the configuration sets no api_key, "
            "it is in the file api_key in data_dir",
            {"WWW-Authenticate": "Bearer"},
        )
    return holder


def _bearer(connection: HTTPConnection) -> str:
    scheme, _, given = connection.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def model_response(model: BaseModel) -> Response:
    return Response(model.model_dump_json(), media_type="application/json")


def unavailable(reason: str) -> HTTPException:
    return HTTPException(503, reason, {"Retry-After": "2"})


class Room:
    """A cap on the bytes of all the requests that one entrance has in hand."""

    def __init__(self, size: int) -> None:
        self._free = size

    @contextmanager
    def admit(self, request: Request) -> Iterator[Request]:
        """The request's body counts as it arrives, and until the block ends."""
        taken = 0

        async def receive() -> Message:
            nonlocal taken
            message = await request.receive()
            if (size := len(message.get("body", b""))) > self._free:
                raise unavailable("too many large requests are in hand; send this one again")
            self._free, taken = self._free - size, taken + size
            return message

        try:
            yield Request(request.scope, receive)
        finally:
            self._free += taken


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"the body is over {limit:,} bytes; send it in smaller parts")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_TIME_FOR_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"the body took over {_TIME_FOR_BODY} s; send it again") from None
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return bytes(body)


async def read_model[M: BaseModel](
    request: Request, model: type[M], limit: int = _MAX_REQUEST_BYTES
) -> M:
    try:
        return model.model_validate_json(await read_body(request, limit) or b"{}")
    except ValidationError as error:
        raise HTTPException(422, first_problem(error)) from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_url=False, include_input=False)[0]
    return f"{'.'.join(map(str, problem['loc']))[:200] or 'the body'}: {problem['msg'][:500]}"


def application(services: Sequence[Service], more: Sequence[BaseRoute] = ()) -> Starlette:
    async def healthz(_: Request) -> Response:
        return JSONResponse({"alive": True})

    async def readyz(_: Request) -> Response:
        ready = {service.name: service.ready() for service in services}
        return JSONResponse(ready, 200 if all(ready.values()) else 503)

    async def explain(_: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    # The console comes last, and its view of all the sinks replaces a sink's own.
    routes = [route for service in reversed(services) for route in service.routes]
    routes += [*more, Route("/healthz", healthz), Route("/readyz", readyz)]
    routes.sort(key=lambda route: not getattr(route, "path", "").startswith(ENTRANCES))
    return Starlette(routes=routes, exception_handlers={HTTPException: explain})
