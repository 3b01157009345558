"""What follows from a failed request: another try, the loss of one answer, or the run's end."""

import random
import re
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakSet

from tricd_hf.errors import TriCDError

RETRIES, RATE_LIMIT_RETRIES = 4, 8
FIRST_WAIT = 0.5  # seconds
FAILURES_IN_A_ROW = 10
FILTERED = re.compile(r"content[ _](filter|policy|management)|inappropriate", re.IGNORECASE)

T = TypeVar("T")


class ServerError(TriCDError):
    """A failure at the server, with its HTTP `status` and the seconds that it asks to `wait`."""

    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


class RequestError(ServerError):
    """This request failed. Others may succeed."""


class EndpointError(ServerError):
    """No request can succeed."""


class TransientError(RequestError):
    """The same request may succeed later."""


class Retries:
    """Runs the requests of any number of threads. After one EndpointError, it sends no more."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._reason = ""
        self._paused_until = 0.0
        self._failures = 0
        self._first: dict[Hashable, dict[Hashable, bool]] = {}  # Was each subject refused?
        self._forks: WeakSet[Retries] = WeakSet()
        self._lock = threading.Lock()

    def fork(self) -> "Retries":
        """Others that stop when these do, and whose failures leave these running."""
        with self._lock:
            self._forks.add(forked := Retries())
        self.raise_if_stopped()
        return forked

    def run(self, request: Callable[[], T]) -> T:
        """Call `request` until it raises no TransientError. A rate limit pauses every thread."""
        attempt, wait = 0, 0.0
        while True:
            until = time.monotonic() + wait
            while (left := max(until, self._paused_until) - time.monotonic()) > 0:
                if self.stopped.wait(left):
                    break
            self.raise_if_stopped()
            try:
                return request()
            except EndpointError as error:
                raise self.stop(str(error), error.status) from None
            except TransientError as error:
                if attempt >= (RATE_LIMIT_RETRIES if error.status == 429 else RETRIES):
                    raise self.failure(f"{error} (tried {attempt + 1} times)") from None
                wait = error.wait or FIRST_WAIT * 2**attempt * random.uniform(1, 1.25)
                if error.status == 429:
                    self._paused_until = max(self._paused_until, time.monotonic() + wait)
            attempt += 1

    @contextmanager
    def among_first(self, count: int, kind: Hashable, subject: Hashable) -> Iterator[None]:
        """Give up if the requests of a `kind` fail on each of their first `count` subjects.

        Servers word their refusals in too many ways to list. But one that the first three videos
        share is about the settings or the model, and would meet all others too.
        """
        with self._lock:
            refused = self._first.setdefault(kind, {})
            if len(refused) < count:
                refused.setdefault(subject, False)
        try:
            yield
        except RequestError as error:
            if subject in refused and not FILTERED.search(str(error)):
                refused[subject] = True
            if list(refused.values()) == [True] * count:
                reason = f"The first requests all failed, so the run stops. {error}"
                raise self.stop(reason, error.status) from None
            raise
        refused[None] = False  # After one success, they can never all have failed.
        self._failures = 0

    def failure(self, message: str) -> Exception:
        """Count a request that has failed for good, and return the error to raise."""
        with self._lock:
            self._failures += 1
            if self._failures < FAILURES_IN_A_ROW:
                return RequestError(message)
        return self.stop(
            f"{FAILURES_IN_A_ROW} requests in a row failed. The last: {message}\n"
            "Once that is mended, run the command again."
        )

    def stop(self, reason: str = "The run was stopped.", status: int | None = None) -> Exception:
        """End all waiting and sending, and return the error to raise. The first reason is kept."""
        with self._lock:
            if not self.stopped.is_set():
                self._reason = reason
                self.stopped.set()
                for forked in self._forks:
                    forked.stop(reason)
        return EndpointError(self._reason, status)

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise EndpointError(self._reason)
