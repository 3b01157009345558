"""A model on this machine, answering with any method."""

import gc
import io
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import torch
from transformers import AutoConfig

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.loading import choose_device, choose_dtype, load_model, read_config
from tricd_hf.backbones.registry import family_of
from tricd_hf.backbones.revision import model_revision
from tricd_hf.data.question import Question
from tricd_hf.decoding import answering
from tricd_hf.decoding.answering import Answer
from tricd_hf.decoding.chat import Chat
from tricd_hf.decoding.illustration import saliency_rows
from tricd_hf.decoding.prompts import reply_labels
from tricd_hf.decoding.recipe import Recipe
from tricd_hf.decoding.session import Session
from tricd_hf.errors import OUT_OF_MEMORY, TriCDError, is_out_of_memory
from tricd_hf.evaluation.jobs import Job, Result, Row, failed_row, read_ahead
from tricd_hf.evaluation.settings import Settings
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.progress import note
from tricd_hf.video.picture import contact_sheet
from tricd_hf.video.reading import Video
from tricd_hf.video.spatial import DEFAULT_SALIENCY_MODEL
from tricd_hf.video.tools import as_tools


class LocalModel:
    """The weights are loaded only when there is something to answer."""

    def __init__(
        self, settings: Settings, recipes: Sequence[Recipe] = (), device: str | None = None
    ) -> None:
        self.device = choose_device(device)
        dtype = choose_dtype(settings.dtype, self.device)
        config = read_config(settings.model, settings.revision)
        self.model_type = config["model_type"]
        self._revision_asked = settings.revision
        self.settings = replace(
            settings,
            dtype=str(dtype).removeprefix("torch."),
            revision=model_revision(settings.model, settings.revision),
        )
        policies = [recipe.policy for recipe in recipes if recipe.policy is not None]
        for policy in {policy.fingerprint(): policy for policy in policies}.values():
            policy.check_architecture(AutoConfig.for_model(**config))
            _note_other_input(policy, self.settings)
        self.recipes = {recipe.method.name: recipe for recipe in recipes}

    @cached_property
    def family(self) -> Family:
        for recipe in self.recipes.values():
            recipe.fetch(self.device)
        settings = self.settings
        family = family_of(
            *load_model(
                settings.model,
                device=self.device,
                dtype=settings.dtype,
                revision=self._revision_asked,
            )
        )
        for recipe in self.recipes.values():
            recipe.check(family.model)
        if not settings.generate:
            Chat(family, None).label_tokens(["Yes", "No"])
        return family

    def describe(self, method: str) -> dict[str, Any]:
        recipe = self.recipes[method]
        if recipe.policy is None and not recipe.method.branches():
            return {"name": method, "sees_video": recipe.method.sees_video}
        described = {
            field.name: getattr(recipe.method, field.name) for field in fields(recipe.method)
        }
        dino = recipe.saliency_model or DEFAULT_SALIENCY_MODEL
        if recipe.policy is not None:
            own = recipe.policy.config.settings.model_dump(exclude_none=True)
            settled = {*recipe.arguments, *recipe.method.pinned}
            described |= {name: value for name, value in own.items() if name not in settled}
        return described | {
            "tools": [tool.to_dict() for tool in as_tools(recipe.method.tools)],
            "saliency_model": getattr(dino, "name_or_path", dino) if recipe.uses_dino else None,
            "policy": recipe.policy and recipe.policy.fingerprint(),
            "overrides": sorted(recipe.arguments) if recipe.policy else [],
        }

    def answer(self, jobs: Sequence[Job]) -> Iterator[Result]:
        for job, video in read_ahead(jobs, self._read):
            family = self.family
            rows: dict[str, list[Row]] = {}
            preview = None
            for sees_video in (True, False):
                names = [n for n in job.pending if self.recipes[n].method.sees_video == sees_video]
                if names:
                    answered, picture = self._try(family, job, names, video if sees_video else None)
                    rows, preview = rows | answered, preview or picture
            yield Result(job, rows, preview)

    def _read(self, job: Job) -> Video | None:
        needed = any(self.recipes[name].method.sees_video for name in job.pending)
        return self.settings.read_video(job.questions[0]) if needed else None

    def _try(
        self, family: Family, job: Job, names: list[str], reading: Future[Video | None] | None
    ) -> tuple[dict[str, list[Row]], bytes | None]:
        """A broken video or a lack of memory fails only these questions, and only its method."""
        try:
            return self._rows(family, job, names, reading.result() if reading else None)
        except (TriCDError, OSError) as error:
            reason = str(error)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            reason = OUT_OF_MEMORY
        gc.collect()
        torch.cuda.empty_cache()
        if len(names) == 1:
            return {names[0]: [failed_row(question, reason) for question in job.questions]}, None
        apart = [self._try(family, job, [name], reading) for name in names]
        rows = {name: answered[name] for name, (answered, _) in zip(names, apart, strict=True)}
        return rows, next((picture for _, picture in apart if picture), None)

    def _rows(
        self, family: Family, job: Job, names: list[str], video: Video | None
    ) -> tuple[dict[str, list[Row]], bytes | None]:
        session = Session(family, video, self.settings.max_pixels)
        recipes = {name: self.recipes[name] for name in names}
        answers = self._answer(session, job, recipes)
        rows = {name: [_row(*pair) for pair in answers[name]] for name in names}
        return rows, _preview(session, video, list(recipes.values())) if video else None

    def _answer(
        self, session: Session, job: Job, recipes: Mapping[str, Recipe]
    ) -> dict[str, list[tuple[Question, Answer]]]:
        settings = self.settings
        answering.prepare(session, list(recipes.values()))
        answers: dict[str, list[tuple[Question, Answer]]] = {name: [] for name in recipes}
        if closed := [q for q in job.questions if q.labels and not settings.generate]:
            asked = [(settings.text(question), reply_labels(question)) for question in closed]
            chosen = answering.choose(session, asked, list(recipes.values()))
            for name, row in zip(recipes, chosen, strict=True):
                answers[name] += zip(closed, row, strict=True)
        assert settings.max_new_tokens is not None
        for name, recipe in recipes.items():
            for question in job.questions:
                if question.id in job.pending[name] and question not in closed:
                    text = settings.text(question)
                    reply = answering.write(session, text, recipe, settings.max_new_tokens)
                    answers[name].append((question, reply))
        return answers


def _note_other_input(policy: TriCDPolicy, settings: Settings) -> None:
    trained, base = policy.config.training or {}, policy.config
    if base.base_model == settings.model and base.base_revision not in (None, settings.revision):
        note(f"The policy was trained for other weights of {settings.model}. Check its gain.")
    if other := [
        f"--{name.replace('_', '-')} {trained[name]!r}"
        for name in ("frames", "fps", "max_pixels", "prompt")
        if trained.get(name) not in (None, getattr(settings, name))
    ]:
        note(f"The policy was trained with {', '.join(other)}, and may do worse without.")


def _row(question: Question, answer: Answer) -> Row:
    method = answer.method
    branches = method.branches()
    row = {
        "id": question.id,
        "prediction": answer.text,
        "tools": answer.tools,
        "beta": answer.beta,
        "alpha_positive": method.alpha_positive if "positive" in branches else 0,
        "alpha_negative": method.alpha_negative if "negative" in branches else 0,
        "plausibility": method.plausibility if branches else 0,
    }
    if answer.logits:
        return row | {"labels": list(question.labels), "logits": answer.logits}
    return row | {"new_tokens": answer.new_tokens, "stopped": answer.stopped}


def _preview(session: Session, video: Video, recipes: Sequence[Recipe]) -> bytes:
    assert session.video is not None
    rows = {"frames": session.video.frames}
    if salient := [recipe for recipe in recipes if recipe.uses_dino]:
        method = replace(salient[0].method, saliency_model=salient[0].saliency_model)
        rows |= saliency_rows(session.video, method)
    height, width = video.frames.shape[1:3]
    file = io.BytesIO()
    contact_sheet(rows, width / height, side=144).save(file, "JPEG", quality=75)
    return file.getvalue()
