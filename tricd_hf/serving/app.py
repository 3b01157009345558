"""The routes, and the forms of their replies."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import wraps
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from tricd_hf.backends.endpoint.transport import OWNER
from tricd_hf.serving import limits
from tricd_hf.serving.admission import AccessRules, AdmissionMiddleware, read_body
from tricd_hf.serving.engines import QueuedRequest, Scheduler
from tricd_hf.serving.errors import error_body, error_response
from tricd_hf.serving.limits import ApiError, ClientLeftError
from tricd_hf.serving.output import Logprob, ReplyBuffer
from tricd_hf.serving.schema import ChatRequest, CheckRequest, parse
from tricd_hf.serving.service import ChatResult, ChatService

Piece = tuple[str, list[Logprob]]
Route = Callable[[Request], Awaitable[Response]]


def create_app(service: ChatService, rules: AccessRules | None = None) -> FastAPI:
    """The server as an ASGI application. By default it answers programs on this machine."""
    rules = rules or AccessRules()
    # Parsing, fetching and decoding would hold up the event loop.
    threads, model, started = ThreadPoolExecutor(limits.QUEUE), service.settings.model, time.time()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        threads.shutdown()
        service.engine.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(AdmissionMiddleware, rules=rules)
    app.add_middleware(
        CORSMiddleware, allow_origins=rules.origins, allow_methods=["*"], allow_headers=["*"]
    )
    app.add_exception_handler(HTTPException, lambda request, error: error_response(error))

    async def aside(work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(threads, work, *arguments)

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    listed = {"id": model, "object": "model", "created": int(started), "owned_by": OWNER}

    @app.get("/v1/models")
    async def models() -> Response:
        return JSONResponse({"object": "list", "data": [listed]})

    @app.get("/v1/models/{name:path}")
    @_with_errors
    async def one_model(request: Request) -> Response:
        service.check_model(request.path_params["name"])
        return JSONResponse(listed)

    @app.post("/v1/chat/completions")
    @_with_errors
    async def chat(request: Request) -> Response:
        notes: list[str] = []
        asked = await aside(parse, ChatRequest, await read_body(request), notes)
        call = _PendingReply(request, service.engine, threads)
        output = ReplyBuffer(asked.stop, call.send if asked.stream else None)
        output.notes = notes
        # A stream begins with its first piece, so that a refusal still gets its own status.
        first = await call.start(lambda: service.chat(asked, output), output)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        if asked.stream:
            return StreamingResponse(
                _events(head, asked, call, first), media_type="text/event-stream"
            )
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": output.text},
            "logprobs": {"content": output.logprobs} if asked.logprobs else None,
            "finish_reason": first.finish_reason,
        }
        rest = {"choices": [choice], "usage": first.usage, "tricd": first.tricd}
        return await aside(JSONResponse, {**head, "object": "chat.completion", **rest})

    @app.post("/v1/check")
    @_with_errors
    async def check(request: Request) -> Response:
        asked = await aside(parse, CheckRequest, await read_body(request), [])
        call, output = _PendingReply(request, service.engine, threads), ReplyBuffer()
        return JSONResponse(await call.start(lambda: service.check(asked, output), output))

    @app.post("/v1/responses")
    @app.post("/v1/completions")
    async def other_api() -> Response:
        message = "This server serves only chat completions. Use /v1/chat/completions."
        return error_response(ApiError(message, 404))

    return app


def _with_errors(route: Route) -> Route:
    @wraps(route)
    async def guarded(request: Request) -> Response:
        try:
            return await route(request)
        except ClientLeftError:
            return Response(status_code=499)  # as nginx logs it; nobody is there to get it
        except Exception as error:
            return error_response(error)

    return guarded


class _PendingReply:
    """Brings a job's pieces, and then its result, from the engine's thread to the event loop."""

    def __init__(self, request: Request, engine: Scheduler, threads: ThreadPoolExecutor) -> None:
        self._request, self._engine, self._threads = request, engine, threads
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Any] = asyncio.Queue()

    def send(self, text: str, logprobs: list[Logprob]) -> None:
        self._put((text, logprobs))

    async def start(self, prepare: Callable[[], QueuedRequest], output: ReplyBuffer) -> Any:
        """The first event. Preparing the job, and the job, end with the request at the latest."""
        ending = self._request.state.ending
        ending.callback(output.left.set)
        self._threads.submit(prepare).add_done_callback(self._put_result)
        # Once the body is read, the only message that can come is that the client has left.
        leaving = asyncio.ensure_future(self._request.receive())
        leaving.add_done_callback(lambda t: None if t.cancelled() else self._put(ClientLeftError()))
        try:
            job = await self.next()
            ending.callback(self._engine.cancel, job)
            job.result.add_done_callback(self._put_result)
            self._engine.submit(job)
            return await self.next()
        finally:
            leaving.cancel()

    async def next(self) -> Any:
        if isinstance(event := await self._events.get(), BaseException):
            raise event
        return event

    def _put_result(self, done: Future[Any]) -> None:
        self._put(done.exception() or done.result())

    def _put(self, event: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)


async def _events(
    head: dict[str, Any], asked: ChatRequest, call: _PendingReply, event: Piece | ChatResult
) -> AsyncIterator[str]:
    def chunk(choices: list[dict[str, Any]], **more: Any) -> str:
        return _event({**head, "object": "chat.completion.chunk", "choices": choices, **more})

    def choice(delta: dict[str, str], **more: Any) -> list[dict[str, Any]]:
        return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": None, **more}]

    yield chunk(choice({"role": "assistant", "content": ""}))
    try:
        while not isinstance(event, ChatResult):
            text, entries = event
            logprobs = {"content": entries} if asked.logprobs else None
            yield chunk(choice({"content": text}, logprobs=logprobs))
            event = await call.next()
    except ClientLeftError:
        return
    except Exception as error:
        yield _event(error_body(error)[1])
        return
    yield chunk(choice({}, finish_reason=event.finish_reason), tricd=event.tricd)
    if asked.stream_options.include_usage:
        yield chunk([], usage=event.usage)
    yield "data: [DONE]\n\n"


def _event(value: dict[str, Any]) -> str:
    return f"data: {json.dumps(value)}\n\n"
