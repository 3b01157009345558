"""What the driver needs of a model, wherever the model is."""

from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.answering import Task
from tricd_hf.driver.settings import Settings
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.video.reading import Video


class Model(Protocol):
    """A `LoadedModel`, a `LocalModel` that loads itself, or a `ServedModel`."""

    settings: Settings
    """The defaults of every request, with the revision and dtype that were found."""
    device: str | None = None
    """Where the small models beside it go."""
    options: Collection[str]
    """The names that a user may give to `answer`, to say how a text is generated."""

    def fork(self) -> Self:
        """The same model for one request, whose failure must stop no other."""
        return self

    def check_method(self, resolver: MethodResolver) -> None:
        """Refuse a method that cannot run here."""

    def check_video(self, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
        """Refuse frames that cannot fit, before they are decoded. A server checks its own."""
        return

    def open(
        self, video: Video | None, settings: Settings | None = None
    ) -> AbstractContextManager[Any]:
        """The backend for `video`, which keeps what it has computed for later questions."""

    def answer(self, backend: Any, tasks: Sequence[Task], **options: Any) -> list[Answer]:
        """Each prompt's answer by its method: a label if the prompt has any, or else a text."""

    def results(self, jobs: Sequence[Any], read: Callable, work: Callable) -> Generator:
        """`work(job, get)` for each job, as they finish. `get()` gives `read(job)`, or its error.

        The reading and the work overlap as far as the model allows.
        """

    def forget(self) -> None:
        """Drop what is kept of recent videos."""
