"""A model on this machine, answering with any method."""

import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from transformers import AutoConfig

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.loading import choose_device, choose_dtype, load_model, read_config
from tricd_hf.backbones.registry import family_class, family_of
from tricd_hf.backends.local import limits
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.chat import Chat
from tricd_hf.data.question import Question
from tricd_hf.decoding import answering
from tricd_hf.driver.settings import Settings
from tricd_hf.evaluation.jobs import Job, Result, Row, failed_row, read_ahead
from tricd_hf.evaluation.rows import answered_row
from tricd_hf.hub import model_revision
from tricd_hf.methods.illustration import saliency_rows
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.variant import Variant
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.progress import note
from tricd_hf.video.picture import preview
from tricd_hf.video.reading import Video

_ANY_QUESTION = Question("", "Is snow white?", "yes")


class LocalModel:
    """The weights are loaded only when there is something to answer."""

    def __init__(
        self,
        settings: Settings,
        resolvers: Sequence[MethodResolver] = (),
        device: str | None = None,
    ) -> None:
        self.device = choose_device(device)
        dtype = choose_dtype(settings.dtype, self.device)
        config = read_config(settings.model, settings.revision)
        self.model_type = config["model_type"]
        self.family_class = family_class(self.model_type)
        self._revision_asked = settings.revision
        self.settings = replace(
            settings,
            dtype=str(dtype).removeprefix("torch."),
            revision=model_revision(settings.model, settings.revision),
        )
        policies = [resolver.policy for resolver in resolvers if resolver.policy is not None]
        for policy in {policy.fingerprint(): policy for policy in policies}.values():
            policy.check_architecture(AutoConfig.for_model(**config))
            _note_other_input(policy, self.settings)
        self.resolvers = {resolver.method.name: resolver for resolver in resolvers}

    @cached_property
    def family(self) -> Family:
        for resolver in self.resolvers.values():
            resolver.fetch()
        settings = self.settings
        family = family_of(
            *load_model(
                settings.model,
                device=self.device,
                dtype=settings.dtype,
                revision=self._revision_asked,
            )
        )
        for resolver in self.resolvers.values():
            resolver.check(family.model)
        if not settings.generate:
            Chat(family, None).label_tokens(("Yes", "No"), with_video=False)
        return family

    def check_video(self, count: int, size: tuple[int, int]) -> None:
        limits.check_video(self.family, self.settings.max_pixels, count, size)

    def read_video(self, question: Question) -> Video:
        """Its frames, which are refused before they are decoded if they cannot fit."""
        return self.settings.read_video(question, self.check_video)

    def open(self, video: Video | None) -> LocalBackend:
        return LocalBackend.of_video(self.family, video, self.settings.max_pixels)

    def describe(self, method: str) -> dict[str, Any]:
        return self.resolvers[method].describe()

    def answer(self, jobs: Sequence[Job]) -> Iterator[Result]:
        if jobs:
            self._check_model(jobs)
        for job, video in read_ahead(jobs, self._read):
            rows: dict[str, list[Row]] = {}
            shown = None
            for sees_video in (True, False):
                names = [
                    n for n in job.pending if self.resolvers[n].method.sees_video == sees_video
                ]
                if names:
                    answered, picture = self._on_video(job, names, video if sees_video else None)
                    rows, shown = rows | answered, shown or picture
            yield Result(job, rows, shown)

    def _check_model(self, jobs: Sequence[Job]) -> None:
        """A model that cannot load, or that always reasons first, is no fault of one video."""
        backend = self.open(None)
        if any(self.settings.prompt_for(q).labels for job in jobs for q in job.questions):
            backend.score([(self.settings.prompt_for(_ANY_QUESTION), Variant())])

    def _read(self, job: Job) -> Video | None:
        needed = any(self.resolvers[name].method.sees_video for name in job.pending)
        return self.read_video(job.questions[0]) if needed else None

    def _on_video(
        self, job: Job, names: list[str], reading: Future[Video | None] | None
    ) -> tuple[dict[str, list[Row]], bytes | None]:
        try:
            video = reading.result() if reading else None
            backend = self.open(video)
        except Exception as error:
            return {name: [failed_row(q, error) for q in job.questions] for name in names}, None
        rows = self._rows(backend, job, names, job.questions)
        frames = len(video.frames) if video else 0
        rows = {name: [{**row, "frames": frames} for row in rows[name]] for name in names}
        answered = [name for name in names if any("error" not in row for row in rows[name])]
        if not (video and answered):
            return rows, None
        return rows, _preview(backend, video, [self.resolvers[name] for name in answered])

    def _rows(
        self, backend: LocalBackend, job: Job, names: list[str], questions: list[Question]
    ) -> dict[str, list[Row]]:
        """Whatever goes wrong fails only the question and the method that it concerns."""
        try:
            return self._answer(backend, job, names, questions)
        except Exception as error:
            if len(names) == len(questions) == 1:
                return {names[0]: [failed_row(questions[0], error)]}
        gc.collect()
        torch.cuda.empty_cache()
        if len(names) > 1:
            return {name: self._rows(backend, job, [name], questions)[name] for name in names}
        apart = [self._rows(backend, job, names, [question]) for question in questions]
        return {names[0]: [row for rows in apart for row in rows[names[0]]]}

    def _answer(
        self, backend: LocalBackend, job: Job, names: list[str], questions: list[Question]
    ) -> dict[str, list[Row]]:
        settings, resolvers = self.settings, [self.resolvers[name] for name in names]
        assert settings.max_new_tokens is not None
        backend.prepare(resolvers)
        prompts = {question.id: settings.prompt_for(question) for question in questions}
        closed = [question for question in questions if prompts[question.id].labels]
        chosen = answering.choose(backend, [prompts[q.id] for q in closed], resolvers)
        rows = {}
        for name, resolver, answers in zip(names, resolvers, chosen, strict=True):
            written = [q for q in questions if q.id in job.pending[name] and q not in closed]
            answers += [
                answering.write(backend, prompts[q.id], resolver, settings.max_new_tokens)
                for q in written
            ]
            rows[name] = list(map(answered_row, [*closed, *written], answers))
        return rows


def _note_other_input(policy: TriCDPolicy, settings: Settings) -> None:
    trained, base = policy.config.training or {}, policy.config
    if base.base_model == settings.model and base.base_revision not in (None, settings.revision):
        note(f"The policy was trained for other weights of {settings.model}. Check its gain.")
    if other := [
        f"--{name.replace('_', '-')} {trained[name]!r}"
        for name in ("frames", "fps", "max_pixels", "sampling", "prompt")
        if trained.get(name) not in (None, getattr(settings, name))
    ]:
        note(f"The policy was trained with {', '.join(other)}, and may do worse without.")


def _preview(backend: LocalBackend, video: Video, resolvers: Sequence[MethodResolver]) -> bytes:
    assert backend.video is not None
    rows = {"frames": backend.video.frames}
    if dinos := [each.saliency_model for each in resolvers if each.saliency_model is not None]:
        with suppress(RuntimeError, MemoryError):  # A picture is not worth the video's answers.
            rows |= saliency_rows(backend.video, dinos[0])
    return preview(rows, video.frames)
