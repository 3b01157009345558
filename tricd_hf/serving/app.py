"""The routes, and the forms of their replies."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from tricd_hf.backends.endpoint.transport import OWNER
from tricd_hf.serving import limits
from tricd_hf.serving.admission import AccessRules, AdmissionMiddleware, read_body
from tricd_hf.serving.errors import error_response
from tricd_hf.serving.output import Delta, ReplyBuffer
from tricd_hf.serving.schema import ChatRequest, CheckRequest, DescribeRequest, RequestBody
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

    async def in_thread(work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.wrap_future(threads.submit(work, *arguments))

    async def read(request: Request, kind: type[RequestBody]) -> tuple[Any, ReplyBuffer]:
        body, loop = await read_body(request), asyncio.get_running_loop()
        # After the body, the only message that can come is that the exchange has ended.
        ended: Any = request.receive()
        output = ReplyBuffer(asyncio.run_coroutine_threadsafe(ended, loop))
        asked = await in_thread(kind.parse, body, output.notes)
        service.check_model(asked.model)
        return asked, output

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
        asked, output = await read(request, ChatRequest)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        answer = partial(service.chat, asked, output)
        if asked.stream:
            return await _stream(head, asked, output, lambda: threads.submit(answer))
        result = await in_thread(answer)
        message = {key: text for key, text in output.message.items() if text or key == "content"}
        choice = {
            "index": 0,
            "message": {"role": "assistant", **message},
            "logprobs": {"content": output.logprobs} if asked.logprobs else None,
            "finish_reason": result.pop("finish_reason"),
        }
        head |= {"object": "chat.completion", "choices": [choice]}
        return await in_thread(JSONResponse, head | result)

    @app.post("/v1/check")
    async def check(request: Request) -> Response:
        return JSONResponse(await in_thread(service.check, *await read(request, CheckRequest)))

    @app.post("/v1/describe")
    async def describe(request: Request) -> Response:
        asked, output = await read(request, DescribeRequest)
        return JSONResponse(await in_thread(service.describe, asked, output))

    return app


async def _stream(
    head: dict[str, Any], asked: ChatRequest, output: ReplyBuffer, start: Callable[[], Future[Any]]
) -> Response:
    """A stream begins with its first piece, so that a refusal still gets its own status."""
    loop, pieces = asyncio.get_running_loop(), asyncio.Queue[Delta | None]()

    def put(piece: Delta | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(pieces.put_nowait, piece)

    def chunk(delta: Any, logprobs: Any = None, finish_reason: Any = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": finish_reason}
        body = {**head, "object": "chat.completion.chunk", "choices": [choice], **more}
        return f"data: {json.dumps(body)}\n\n"

    async def events(piece: Delta | None) -> AsyncIterator[str | bytes]:
        yield chunk({"role": "assistant", "content": ""})
        while piece:
            delta, entries = piece
            yield chunk(delta, {"content": entries} if asked.logprobs else None)
            piece = await pieces.get()
        if error := work.exception():
            yield b"data: %s\n\n" % error_response(error).body
            return
        result = work.result()
        yield chunk({}, finish_reason=result["finish_reason"], tricd=result["tricd"])
        if asked.stream_options.include_usage:
            yield chunk({}, choices=[], usage=result["usage"])
        yield "data: [DONE]\n\n"

    output.send = put
    work = start()
    work.add_done_callback(lambda _: put(None))
    if not (first := await pieces.get()) and (error := work.exception()):
        raise error
    return StreamingResponse(events(first), media_type="text/event-stream")
