"""Python's `ask`, `check` and `describe`: from their arguments to a call of the driver."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, overload

from tricd_hf import defaults
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.calibration import CalibrationLike, as_calibration
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.messages import Message, is_one_question, prompts_of
from tricd_hf.driver.model import Model
from tricd_hf.errors import TriCDError
from tricd_hf.methods.blank import Checked
from tricd_hf.methods.prompt import free_question
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.text.vocabulary import VocabularySource
from tricd_hf.video.reading import Video, VideoSource

VideoLike = VideoSource | Video

_FRAME_ARGUMENTS = ("num_frames", "fps", "max_pixels", "sampling", "start", "end")


class VideoAssistant:
    """Answers questions on videos, checks captions and writes them, with any model.

    `TriCD` is one for a model in this process, and `TriCD.from_endpoint` makes one for a server's.

    Args:
        model: Here, or behind a server.
        resolver: The method.
        calibration: As for `TriCD`.
    """

    def __init__(
        self, model: Model, resolver: MethodResolver, calibration: CalibrationLike
    ) -> None:
        resolver.require_video()
        model.check_method(resolver)
        self._resolver = resolver
        self._driver = Driver(model, as_calibration(calibration, [resolver.method.name]))

    @overload
    def ask(
        self, video: VideoLike, question: str | Sequence[Message], **options: Any
    ) -> Answer: ...

    @overload
    def ask(self, video: VideoLike, question: Sequence[str], **options: Any) -> list[Answer]: ...

    def ask(
        self,
        video: VideoLike,
        question: str | Sequence[str] | Sequence[Message],
        *,
        options: Sequence[str] | Sequence[Sequence[str]] = (),
        calibration: CalibrationLike = None,
        system: str | None = None,
        history: Sequence[Message] = (),
        thinking: bool | None = None,
        max_new_tokens: int = defaults.MAX_NEW_TOKENS,
        **arguments: Any,
    ) -> Answer | list[Answer]:
        """Answer a question, or a list of them, greedily.

        Recent videos' features and prefixes are kept, so that further questions about them are
        cheap. A change of the model's weights or adapter drops them.

        ```python
        wrapped.ask("clip.mp4", "Who enters?", options=["a man", "a dog"]).probabilities
        ```

        Args:
            video: Anything that `read_video` takes, such as a path, a URL or an image, or what it
                returned.
            question: One question, a list of them, or a conversation that ends with one.
            options: Makes it multiple choice: the answer is a letter, with `.probabilities`. Give
                one list for all questions, or a list for each.
            calibration: Instead of the wrapper's own.
            system: A system prompt.
            history: The earlier turns, as `{"role": ..., "content": ...}`. The video goes into
                the first of the user's.
            thinking: Instead of the wrapper's own.
            max_new_tokens: The longest reply.
            arguments: `num_frames`, `fps`, `max_pixels`, `start`, `end` and `sampling`, as in
                `read_video`; `sampling="search"` chooses the frames by the question, which `auto`
                does by itself in a long video. Where a reply is generated, others such as
                `do_sample` go to `generate`. An endpoint takes `temperature`, `stop` and the like.
        """
        if "method" in arguments:
            raise TypeError('`ask` takes no method. Choose it once: TriCD(..., method="auto").')
        driver, prompts = self._driver.fork(), prompts_of(question, options, system, history)
        if calibration:
            driver = Driver(driver.model, as_calibration(calibration, [self._resolver.method.name]))
        asked = list(map(driver.calibration.prompt_for, prompts)) if driver.calibration else prompts
        others = () if asked and all(prompt.labels for prompt in asked) else driver.model.options
        footage = self._footage(video, arguments, thinking, others)
        if self._resolver.method.revises and "streamer" in arguments:
            raise TriCDError("The method checked takes words back, so it cannot stream. Use blank.")
        tasks = [(prompt, self._resolver) for prompt in prompts]
        answers = driver.ask(footage, tasks, max_new_tokens=max_new_tokens, **arguments)
        return answers[0] if is_one_question(question) else answers

    def check(
        self,
        video: VideoLike,
        text: str,
        *,
        threshold: float = defaults.THRESHOLD,
        vocabulary: VocabularySource = None,
        **frames: Any,
    ) -> CheckedText:
        """Flag the words of `text` that the video does not bear out. The method plays no part.

        ```python
        wrapped.check("clip.mp4", "A man plays a guitar beside a piano.").flagged
        ```

        Args:
            video: As for `ask`.
            text: English from any source, of at most 10,000 characters.
            threshold: The support below which a claim is flagged.
            vocabulary: Your own things: a file, or a dict from each thing to its other names.
            frames: `num_frames`, `fps`, `max_pixels`, `start`, `end` and `sampling`, as for `ask`.
        """
        footage = self._footage(video, frames)
        return self._driver.fork().check(footage, text, threshold, vocabulary)

    def describe(
        self,
        video: VideoLike,
        prompt: str = defaults.DESCRIBE,
        *,
        every: float | None = None,
        threshold: float | None = None,
        thinking: bool | None = None,
        max_new_tokens: int = defaults.MAX_NEW_TOKENS,
        **frames: Any,
    ) -> Any:
        """Describe a video with the method `checked`. What is still doubtful comes back flagged.

        The wrapper's own method is used only if it is a `Checked`.

        ```python
        print(wrapped.describe("clip.mp4").marked())
        ```

        Args:
            video: As for `ask`, like `thinking`.
            prompt: The request.
            every: Describe each stretch of so many seconds.
            threshold: Instead of the method's own.
            max_new_tokens: The longest text.
            frames: As for `check`.

        Returns:
            A `CheckedText`. With `every`, a dict from each stretch's start and end to one.
        """
        footage = self._footage(video, frames, thinking)
        own = self._resolver if self._resolver.method.revises else MethodResolver(Checked())
        driver = self._driver.fork()
        task = free_question(prompt), own.with_flags(threshold=threshold)

        def described(part: Footage) -> CheckedText | None:
            return driver.describe(part, *task, max_new_tokens=max_new_tokens).checked

        if every is None:
            return described(footage)
        return {bounds: described(footage.part(*bounds)) for bounds in footage.stretches(every)}

    def forget(self) -> None:
        """Free what `ask` keeps of recent videos."""
        self._driver.model.forget()

    def _footage(
        self,
        video: VideoLike,
        arguments: dict[str, Any],
        thinking: bool | None = None,
        others: Collection[str] = (),
    ) -> Footage:
        """The video, with those of `arguments` that choose its frames, which are taken out."""
        given = {name: arguments.pop(name, None) for name in _FRAME_ARGUMENTS}
        if unknown := arguments.keys() - others:
            known = ", ".join(given) + " and the model's settings for generating" * bool(others)
            raise TypeError(f"Unknown argument {min(unknown)!r}. This call takes {known}.")
        chosen = [name for name in given if given[name] is not None and name != "max_pixels"]
        if isinstance(video, Video) and chosen:
            cure = (
                "Give the path instead"
                if given["sampling"] == "search"
                else f"Give {chosen[0]} to read_video"
            )
            raise TriCDError(f"This Video is read already. {cure}.")
        start, end, count = given.pop("start"), given.pop("end"), given.pop("num_frames")
        settings = replace(self._driver.model.settings, may_search=True)
        settings = settings.choosing(frames=count, thinking=thinking, **given)
        return self._driver.footage(video, start, end, settings)
