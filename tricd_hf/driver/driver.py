"""The one object behind the wrapper, the commands, the server and `eval`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Self

from tricd_hf import defaults
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.answering import Task
from tricd_hf.decoding.calibration import Calibration
from tricd_hf.decoding.checked_text import CheckedText
from tricd_hf.display import clock
from tricd_hf.driver.checking import check_text, validate_text
from tricd_hf.driver.footage import Footage, Frames
from tricd_hf.driver.local_model import LocalModel
from tricd_hf.driver.model import Model
from tricd_hf.driver.served_model import ServedModel
from tricd_hf.driver.settings import SEARCH, Settings
from tricd_hf.methods.base import check_range
from tricd_hf.methods.prompt import Prompt, closed_prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.text import phrases
from tricd_hf.text.clauses import whole_sentences, without_clauses
from tricd_hf.text.questions import asks_when, premises, search_queries
from tricd_hf.text.reasoning import split_reasoning
from tricd_hf.text.vocabulary import VocabularySource
from tricd_hf.video.reading import Video, VideoSource


@dataclass(frozen=True)
class Driver:
    """Takes a video with a question or a text, and gives the result.

    ```python
    driver = Driver.load(Settings(frames=4), [auto])
    (answer,) = driver.ask(driver.footage("clip.mp4"), [(Prompt("Is it day?"), auto)])
    ```

    Args:
        model: Here, or behind a server.
        calibration: It applies to the closed questions that its method answers.
    """

    model: Model
    calibration: Calibration | None = None

    @classmethod
    def load(
        cls,
        settings: Settings,
        resolvers: Sequence[MethodResolver] = (),
        *,
        device: str | None = None,
        calibration: Calibration | None = None,
        concurrency: int = defaults.CONCURRENCY,
        cache_bytes: int = 0,
    ) -> Self:
        """The driver of the model that `settings` name. Weights are loaded at their first use.

        Args:
            resolvers: The methods that will run, so that a mistake in one is found at once.
            concurrency: How many requests to a server are under way at once.
            cache_bytes: How much a local model keeps of recent videos, beside the latest.
        """
        if settings.endpoint:
            return cls(ServedModel(settings, resolvers, concurrency), calibration)
        return cls(LocalModel(settings, resolvers, device, cache_bytes), calibration)

    def fork(self) -> Self:
        """The same driver for one request. A failure that stops a server's client ends only it."""
        return replace(self, model=self.model.fork())

    def footage(
        self,
        source: VideoSource | Video,
        start: float | None = None,
        end: float | None = None,
        settings: Settings | None = None,
        **search_options: Any,
    ) -> Footage:
        """A video to ask about. Nothing is read yet.

        Args:
            source: As for `Footage`, like `start`, `end` and `search_options`.
            settings: In place of the model's own.
        """
        settings = settings or self.model.settings
        check = partial(self.model.check_video, settings.max_pixels)
        return Footage(
            source, settings, start, end, check, device=self.model.device, **search_options
        )

    def frames_for(self, footage: Footage | None, task: Task) -> Frames | None:
        """Those that a question is shown. A caller may read them ahead, in another thread."""
        prompt, resolver = task
        if footage is None or not resolver.method.sees_video:
            return None
        queries: list[str] = []
        if footage.is_searched(resolver.method.searches):
            queries = search_queries(prompt.stem or prompt.question, prompt.options)
            if queries and resolver.method.searches and not prompt.labels:
                # A premise is denied only after a search for it.
                queries += [thing.text.lower() for thing in premises(prompt.question)]
        frames = footage.frames(list(dict.fromkeys(queries)), resolver.method.searches)
        resolver.check_frames(len(frames.video.frames))
        return frames

    def ask(
        self,
        footage: Footage | None,
        tasks: Sequence[Task],
        settings: Settings | None = None,
        **options: Any,
    ) -> list[Answer]:
        """Answer each prompt by its method. What they have in common is computed once.

        Args:
            footage: None for a conversation without a video.
            tasks: Each is a prompt and a method.
            settings: In place of the footage's or the model's, for all but the choice of frames.
            options: `max_new_tokens`, and those of `write_locally` or `write_remotely`.
        """
        settings = settings or (footage.settings if footage else self.model.settings)
        options.setdefault("max_new_tokens", settings.max_new_tokens)
        answers = []
        for (frames, event), alike in groupby(tasks, partial(self._route, footage)):
            group = [self.as_asked(task, frames, settings) for task in alike]
            if footage and frames and event:
                answers += [self._when(footage, frames, event, resolver) for _, resolver in group]
                if streamer := options.get("streamer"):  # Its reader would wait for ever.
                    streamer.on_finalized_text(answers[-1].text, stream_end=True)
                continue
            with self.model.open(frames.video if frames else None, settings) as backend:
                drafts = self.model.answer(backend, group, **options)
            answers += [
                self._finished(answer, resolver, footage, frames) if footage and frames else answer
                for answer, (_, resolver) in zip(drafts, group, strict=True)
            ]
        return answers

    def check(
        self,
        footage: Footage,
        text: str,
        threshold: float = defaults.THRESHOLD,
        vocabulary: VocabularySource = None,
    ) -> CheckedText:
        """Flag the claims of a user's text that the frames do not bear out.

        Args:
            threshold: The support below which a claim is flagged.
            vocabulary: Replaces the built-in list of things; what `load_vocabulary` takes.
        """
        check_range("threshold", threshold, 1)
        validate_text(text)
        return check_text(self.model, footage, text, threshold, vocabulary)

    def describe(
        self,
        footage: Footage,
        prompt: Prompt,
        resolver: MethodResolver,
        threshold: float = defaults.THRESHOLD,
        **options: Any,
    ) -> Answer:
        """A description that ends with a whole sentence, with its check as `checked`.

        Args:
            threshold: It serves the methods that do not check by themselves.
            options: As for `ask`.
        """
        resolver.require_video()
        (answer,) = self.ask(footage, [(prompt, resolver)], **options)
        if answer.checked is None:
            frames = self.frames_for(footage, (prompt, resolver))
            checked = check_text(self.model, footage, _prose(answer), threshold, seen=frames)
            answer = replace(answer, text=checked.text, checked=checked)
        return answer

    def as_asked(self, task: Task, frames: Frames | None, settings: Settings) -> Task:
        """The task as the model gets it: a calibrated question is asked as in the runs."""
        prompt, resolver = task
        if frames and (calibration := self._calibration_of(resolver)):
            prompt = calibration.prompt_for(prompt)
        is_sparse = bool(frames and frames.are_sparse)
        return replace(prompt, is_sparse=is_sparse, thinking=settings.thinking), resolver

    def _route(self, footage: Footage | None, task: Task) -> tuple[Frames | None, str | None]:
        """A task's frames and, if it asks when something happens that was searched for, that."""
        (prompt, resolver), frames = task, self.frames_for(footage, task)
        can_time = frames and frames.moments and resolver.method.searches and not prompt.labels
        return frames, asks_when(prompt.question) if can_time else None

    def _when(self, footage: Footage, frames: Frames, event: str, by: MethodResolver) -> Answer:
        """The moment that the search found, if the model confirms `event` on its frames."""
        second = frames.moments[0]
        (answer,) = Driver(self.model).ask(footage.around(second), [(closed_prompt(event), by)])
        text = phrases.at_time(clock(second)) if answer.text == "Yes" else phrases.denial()
        return replace(answer, text=text, rule="when", generated=True, probabilities={})

    def _finished(
        self, answer: Answer, by: MethodResolver, footage: Footage, frames: Frames
    ) -> Answer:
        notes = (*answer.notes, *frames.notes)
        answer = replace(answer, times=frames.video.timestamps, notes=notes)
        if answer.generated and answer.method.revises:
            return self._revised(answer, footage, frames)
        if calibration := self._calibration_of(by):
            return calibration.apply(answer, _shown(footage, frames), by.describe())
        return answer

    def _revised(self, answer: Answer, footage: Footage, frames: Frames) -> Answer:
        """The text less its flagged clauses. If nothing would be left, they stay, with marks."""
        check = partial(
            check_text, self.model, footage, threshold=answer.method.threshold, seen=frames
        )
        checked = check(_prose(answer))
        doubted = [(claim.start, claim.end) for claim in checked.flagged]
        if doubted and (rest := without_clauses(checked.text, doubted).strip()):
            dropped = f"Clauses were dropped. As written, with marks: {checked.marked()}"
            checked = check(rest)
            checked = replace(checked, notes=(*checked.notes, dropped))
        return replace(answer, text=checked.text, checked=checked)

    def _calibration_of(self, resolver: MethodResolver) -> Calibration | None:
        calibration = self.calibration
        return calibration if calibration and calibration.method == resolver.method.name else None


def _prose(answer: Answer) -> str:
    """A reply without the model's own markers, and without a sentence that was cut off."""
    _, text = split_reasoning(answer.text)
    return text if answer.stopped else whole_sentences(text)


def _shown(footage: Footage, frames: Frames) -> dict[str, Any]:
    """The settings that decided what the model saw, as far as they are known."""
    settings = footage.settings
    shown = {name: getattr(settings, name) for name in ("model", "revision", "max_pixels")}
    if footage.was_read:
        return shown | {"frames": len(frames.video.frames)}
    sampling = SEARCH if frames.moments else settings.sampling
    return shown | {"frames": settings.frames, "fps": settings.fps, "sampling": sampling}
