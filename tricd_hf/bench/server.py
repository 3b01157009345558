"""The work of the server's cases. The server runs in this process, and is asked over loopback."""

import base64
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tricd_hf.bench.workloads import Work, Workloads
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.driver.wrapper import TriCD
from tricd_hf.errors import TriCDError
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.serving.app import create_app
from tricd_hf.serving.running import in_background
from tricd_hf.serving.service import ChatService

# `auto` needs no other view of the video for these.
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


class ServerWorkloads:
    """Serves the model of `work`, until that is cleaned up."""

    def __init__(self, work: Workloads) -> None:
        self._work, self._clip = work, work.clip
        model, auto = LoadedModel(work.family), MethodResolver.create("auto", None)
        model.settings = model.settings.choosing(frames=work.frames, max_pixels=work.max_pixels)
        self._service = ChatService(Driver(model), [auto], lambda names: [auto])
        self._url = work.cleanup.enter_context(in_background(create_app(self._service)))
        self._client = work.cleanup.enter_context(httpx2.Client(timeout=None, trust_env=False))
        self._client.get(f"{self._url}/models").raise_for_status()
        self._data = "data:video/mp4;base64," + base64.b64encode(self._clip.read_bytes()).decode()

    def in_python(self) -> Work:
        wrapped = TriCD(self._work.family.model, self._work.family.processor, "auto")
        shown = {"num_frames": self._work.frames, "max_pixels": self._work.max_pixels}
        return lambda clock: wrapped.ask(self._clip, FIRST, **shown, max_new_tokens=1)

    def first(self) -> Work:
        self._service.videos.kept.clear()
        self._service.driver.model.forget()
        return lambda clock: self._ask(FIRST)

    def further(self, count: int, at_once: bool = False) -> Work:
        self._ask(FIRST)
        each = self._work.cleanup.enter_context(ThreadPoolExecutor(count)).map if at_once else map
        return lambda clock: list(each(self._ask, FURTHER[:count]))

    def _ask(self, text: str) -> None:
        """Sends the whole clip with each question, as a client does."""
        video = {"type": "video_url", "video_url": {"url": self._data}}
        message = {"role": "user", "content": [video, {"type": "text", "text": text}]}
        body = {"messages": [message], "max_tokens": 1}
        reply = self._client.post(f"{self._url}/chat/completions", json=body)
        if not reply.is_success:
            raise TriCDError(reply.json()["error"]["message"])
