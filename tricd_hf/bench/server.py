"""The work of the server's cases. The server runs in this process, and is asked over loopback."""

import base64
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

import httpx2

from tricd_hf.bench.workloads import Work, Workloads
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.driver.wrapper import TriCD
from tricd_hf.errors import TriCDError, import_extra
from tricd_hf.methods.resolver import MethodResolver

if TYPE_CHECKING:
    from tricd_hf.serving.service import ChatService

# `auto` has no rule for these, so they need no other view of the video.
FIRST, *FURTHER = (
    f"{question}\nAnswer Yes or No."
    for question in (
        "Is there a person in the video?",
        "Does a dog run after a ball?",
        "Is the scene outdoors?",
        "Are there any cars?",
        "Is somebody playing a guitar?",
        "Does anything fall from a table?",
        "Can you see a window?",
        "Is the pattern mostly red?",
        "Was this filmed at night?",
    )
)


class ServerWorkloads(Workloads):
    """`Workloads`, and those of the server. Call `close` when they are done."""

    def python_ask(self) -> Work:
        wrapped, clip = TriCD(self.family.model, self.family.processor, "auto"), self._360p
        shown = {"num_frames": self.frames, "max_pixels": self.max_pixels}
        return lambda clock: wrapped.ask(clip, FIRST, **shown, max_new_tokens=1)

    def served_first(self) -> Work:
        ask = self._ask
        self._service.videos.kept.clear()
        self._service.driver.model.forget()
        return lambda clock: ask(FIRST)

    def served_second(self) -> Work:
        self._ask(FIRST)
        return lambda clock: self._ask(FURTHER[0])

    def served_in_turn(self) -> Work:
        self._ask(FIRST)
        return lambda clock: list(map(self._ask, FURTHER))

    def served_at_once(self) -> Work:
        self._ask(FIRST)
        clients = self._open.enter_context(ThreadPoolExecutor(len(FURTHER)))
        return lambda clock: list(clients.map(self._ask, FURTHER))

    def close(self) -> None:
        self._open.close()

    @cached_property
    def _open(self) -> ExitStack:
        return ExitStack()

    @cached_property
    def _service(self) -> "ChatService":
        for module in ("fastapi", "uvicorn"):
            import_extra(module, "serve")
        from tricd_hf.serving.service import ChatService

        model, auto = LoadedModel(self.family), MethodResolver.create("auto", None)
        model.settings = model.settings.choosing(frames=self.frames, max_pixels=self.max_pixels)
        return ChatService(Driver(model), [auto], lambda name: auto)

    @cached_property
    def _ask(self) -> Callable[[str], object]:
        """Sends the whole clip with each question, as a client does."""
        service = self._service
        from tricd_hf.serving.app import create_app
        from tricd_hf.serving.running import in_background

        url = self._open.enter_context(in_background(create_app(service)))
        client = self._open.enter_context(httpx2.Client(timeout=None, trust_env=False))
        client.get(f"{url}/models").raise_for_status()
        data = "data:video/mp4;base64," + base64.b64encode(self._360p.read_bytes()).decode()

        def ask(text: str) -> object:
            content = [
                {"type": "video_url", "video_url": {"url": data}},
                {"type": "text", "text": text},
            ]
            body = {"messages": [{"role": "user", "content": content}], "max_tokens": 1}
            reply = client.post(f"{url}/chat/completions", json=body)
            if not reply.is_success:
                raise TriCDError(reply.json()["error"]["message"])
            return reply

        return ask
