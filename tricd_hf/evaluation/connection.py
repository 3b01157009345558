"""Reaching an OpenAI-compatible server, and keeping it busy. Nothing here imports torch."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

from tricd_hf import defaults
from tricd_hf.backends.endpoint.client import Client
from tricd_hf.backends.endpoint.messages import image_parts
from tricd_hf.data.question import Question
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import TriCDError

T = TypeVar("T")
U = TypeVar("U")

# Raw frames are far larger than their JPEGs, so few videos are decoded at a time.
DECODING = threading.Semaphore(2)


def connect(settings: Settings) -> Client:
    """A client for `settings.endpoint`. The default local model is no guess at a server's."""
    assert settings.endpoint is not None
    if settings.revision or settings.dtype:
        raise TriCDError("The server decides the revision and dtype. Leave both flags out.")
    client = Client(settings.endpoint, settings.model)
    if settings.model == defaults.MODEL and settings.model not in client.models():
        raise TriCDError(f"--endpoint needs --model. {client.ask_for_model()}")
    return client


def read_frames(settings: Settings, question: Question) -> list[dict[str, Any]]:
    """The frames as parts of a message."""
    with DECODING:
        return image_parts(settings.read_video(question).frames)


def as_finished(
    work: Callable[[T], U], items: Iterable[T], concurrency: int, client: Client
) -> Iterator[U]:
    """The results of `work` as they come, with at most `concurrency` items under way.

    If the client gives up, what is under way is still handed over, since it has been paid for.
    """
    items = iter(items)
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            running = {pool.submit(work, item) for item in islice(items, concurrency)}
            while running:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in finished:
                    yield future.result()
                    if not client.stopped:
                        running |= {pool.submit(work, item) for item in islice(items, 1)}
        except BaseException:
            client.stop()
            raise
    client.raise_if_stopped()
