"""Keeping an OpenAI-compatible server busy."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from tricd_hf.backends.endpoint.client import Client

T = TypeVar("T")
U = TypeVar("U")


def as_finished(
    work: Callable[[T], U], items: Iterable[T], concurrency: int, client: Client
) -> Generator[U, None, None]:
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
                    if not client.retries.stopped.is_set():
                        running |= {pool.submit(work, item) for item in islice(items, 1)}
        except BaseException:
            client.retries.stop()
            raise
    client.retries.raise_if_stopped()
