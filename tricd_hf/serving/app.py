"""The routes, and the forms of their replies."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from tricd_hf.backends.endpoint.transport import OWNER
from tricd_hf.serving import limits
from tricd_hf.serving.admission import AccessRules, AdmissionMiddleware, read_body
from tricd_hf.serving.errors import ApiError, ClientLeftError, error_body, error_response
from tricd_hf.serving.schema import ChatRequest, CheckRequest, parse
from tricd_hf.serving.service import ChatService


def create_app(service: ChatService, rules: AccessRules | None = None) -> FastAPI:
    """The server as an ASGI application. By default it answers programs on this machine."""
    rules, model = rules or AccessRules(), service.settings.model
    threads = ThreadPoolExecutor(limits.QUEUE)  # All work on texts and videos is done in these.
    app = FastAPI(openapi_url=None)
    app.add_middleware(AdmissionMiddleware, rules=rules)
    app.add_middleware(
        CORSMiddleware, allow_origins=rules.origins, allow_methods=["*"], allow_headers=["*"]
    )
    app.add_exception_handler(HTTPException, lambda request, error: error_response(error))
    listed = {"id": model, "object": "model", "created": int(time.time()), "owned_by": OWNER}

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/v1/models")
    async def models() -> Response:
        return JSONResponse({"object": "list", "data": [listed]})

    @app.get("/v1/models/{name:path}")
    async def one_model(name: str) -> Response:
        service.check_model(name)
        return JSONResponse(listed)

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        pending, output = _PendingReply(request, threads), request.state.output
        asked = await pending.run(parse, ChatRequest, await read_body(request), output.notes)
        output.stop, output.send = asked.stop, pending.put if asked.stream else output.send
        # A stream begins with its first piece, so that a refusal still gets its own status.
        first = await pending.run(service.chat, asked, output)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        if asked.stream:
            events = _events(head, asked, pending, first)
            return StreamingResponse(events, media_type="text/event-stream")
        message = {key: text for key, text in output.message.items() if text or key == "content"}
        choice = {
            "index": 0,
            "message": {"role": "assistant", **message},
            "logprobs": {"content": output.logprobs} if asked.logprobs else None,
            "finish_reason": first.pop("finish_reason"),
        }
        head |= {"object": "chat.completion", "choices": [choice]}
        return await pending.run(JSONResponse, head | first)

    @app.post("/v1/check")
    async def check(request: Request) -> Response:
        pending, output = _PendingReply(request, threads), request.state.output
        asked = await pending.run(parse, CheckRequest, await read_body(request), output.notes)
        return JSONResponse(await pending.run(service.check, asked, output))

    @app.post("/v1/responses")
    @app.post("/v1/completions")
    async def other_api() -> Response:
        raise ApiError("This server serves only chat completions. Use /v1/chat/completions.", 404)

    return app


class _PendingReply:
    """Brings the pieces of a reply, and then its result, from other threads to the event loop."""

    def __init__(self, request: Request, threads: ThreadPoolExecutor) -> None:
        self._request, self._threads, self._loop = request, threads, asyncio.get_running_loop()
        self._events: asyncio.Queue[Any] = asyncio.Queue()

    async def run(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Start `work`, and wait for the first event, unless the client leaves before it."""
        running = self._threads.submit(work, *arguments)
        running.add_done_callback(lambda done: self.put(done.exception() or done.result()))
        # Once the body is read, the only message that can come is that the client has left.
        leaving = asyncio.ensure_future(self._request.receive())
        leaving.add_done_callback(lambda t: None if t.cancelled() else self.put(ClientLeftError()))
        try:
            return await self.next()
        finally:
            leaving.cancel()

    async def next(self) -> Any:
        if isinstance(event := await self._events.get(), BaseException):
            raise event
        return event

    def put(self, event: Any) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)


async def _events(
    head: dict[str, Any], asked: ChatRequest, pending: _PendingReply, event: Any
) -> AsyncIterator[str]:
    def chunk(choices: list[dict[str, Any]], **more: Any) -> str:
        body = {**head, "object": "chat.completion.chunk", "choices": choices, **more}
        return f"data: {json.dumps(body)}\n\n"

    def choice(delta: dict[str, str], **more: Any) -> list[dict[str, Any]]:
        return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": None, **more}]

    yield chunk(choice({"role": "assistant", "content": ""}))
    try:
        while isinstance(event, tuple):
            delta, entries = event
            yield chunk(choice(delta, logprobs={"content": entries} if asked.logprobs else None))
            event = await pending.next()
    except Exception as error:
        yield f"data: {json.dumps(error_body(error)[1])}\n\n"
        return
    yield chunk(choice({}, finish_reason=event["finish_reason"]), tricd=event["tricd"])
    if asked.stream_options.include_usage:
        yield chunk([], usage=event["usage"])
    yield "data: [DONE]\n\n"
