"""A model in this process."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from inspect import signature
from typing import Any

from transformers import AutoConfig, GenerationConfig

from tricd_hf import defaults
from tricd_hf.backbones.family import Family, device_of
from tricd_hf.backbones.loading import choose_device, choose_dtype, load_model, read_config
from tricd_hf.backbones.registry import family_class, family_of
from tricd_hf.backends.local import limits
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.videos import VideoCache
from tricd_hf.decoding.answer import Answer
from tricd_hf.decoding.answering import Task, choose, write_locally
from tricd_hf.decoding.loop import Loop
from tricd_hf.driver.model import Model
from tricd_hf.driver.settings import Settings
from tricd_hf.errors import warn_once
from tricd_hf.hub import model_revision
from tricd_hf.methods.blank import forget_black
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.video.reading import Video


class LoadedModel(Model):
    """A model that is in memory already. Calls from several threads take turns.

    Args:
        family: The model and its processor.
        cache_bytes: How much may be kept of recent videos. The latest always stays.
    """

    options = ("tokenizer", *vars(GenerationConfig()), *signature(Loop.generate).parameters)

    def __init__(self, family: Family, cache_bytes: int = defaults.CACHE_BYTES) -> None:
        self.family = family
        self.settings = Settings(family.model.name_or_path, generate=True)
        self.device = str(device_of(family.model))
        self._videos = VideoCache(cache_bytes)
        self._lock = threading.RLock()

    def check_method(self, resolver: MethodResolver) -> None:
        resolver.check(self.family.model)

    def check_video(self, max_pixels: int | None, count: int, size: tuple[int, int]) -> None:
        limits.check_video(self.family, max_pixels, count, size)

    @contextmanager
    def open(self, video: Video | None, settings: Settings | None = None) -> Iterator[LocalBackend]:
        max_pixels = (settings or self.settings).max_pixels
        with self._lock, self._videos.open(self.family, video, max_pixels) as backend:
            yield backend

    def answer(self, backend: LocalBackend, tasks: Sequence[Task], **options: Any) -> list[Answer]:
        backend.prepare(resolver for _, resolver in tasks)
        chosen = iter(choose(backend, [task for task in tasks if task[0].labels]))
        return [
            next(chosen) if prompt.labels else write_locally(backend, prompt, resolver, **options)
            for prompt, resolver in tasks
        ]

    def results(self, jobs: Sequence[Any], read: Callable, work: Callable) -> Generator:
        """One job at a time, while the next one's video is read."""
        if jobs:
            _ = self.family  # A model that cannot load is no fault of one video.
        with ThreadPoolExecutor(1) as pool:
            upcoming = [pool.submit(read, job) for job in jobs[:1]]
            for number, job in enumerate(jobs, start=1):
                upcoming += [pool.submit(read, each) for each in jobs[number : number + 1]]
                yield work(job, upcoming.pop(0).result)

    def forget(self) -> None:
        with self._lock:
            self._videos.clear()
            forget_black(self.family.model)


class LocalModel(LoadedModel):
    """A checkpoint. Its weights are loaded only when there is something to answer.

    Args:
        settings: They name the checkpoint.
        resolvers: The methods that will run, so that a mistake in one is found before the load.
        device: As `--device`.
        cache_bytes: As for `LoadedModel`.
    """

    def __init__(
        self,
        settings: Settings,
        resolvers: Sequence[MethodResolver] = (),
        device: str | None = None,
        cache_bytes: int = 0,
    ) -> None:
        self.device = choose_device(device)
        dtype = str(choose_dtype(settings.dtype, self.device)).removeprefix("torch.")
        config = read_config(settings.model, settings.revision)
        self.model_type = config["model_type"]
        self.family_class = family_class(self.model_type)
        revision = model_revision(settings.model, settings.revision)
        self.settings = replace(settings, dtype=dtype, revision=revision)
        self._revision_asked, self._resolvers = settings.revision, resolvers
        self._videos, self._lock = VideoCache(cache_bytes), threading.RLock()
        # The frames are checked later, since a video may decide their number.
        shown = {n: getattr(settings, n) for n in ("fps", "max_pixels", "sampling", "prompt")}
        for policy in (each.policy for each in resolvers if each.policy is not None):
            policy.check_architecture(AutoConfig.for_model(**config))
            base = policy.config
            if base.base_model == settings.model and base.base_revision not in (None, revision):
                warn_once(f"This policy is for other weights of {settings.model}. Check its gain.")
            policy.check_settings(**shown)

    @cached_property
    def family(self) -> Family:  # type: ignore[override]
        for resolver in self._resolvers:
            resolver.fetch()
        name, dtype = self.settings.model, self.settings.dtype
        loaded = load_model(name, device=self.device, dtype=dtype, revision=self._revision_asked)
        family = family_of(*loaded)
        for resolver in self._resolvers:
            resolver.check(family.model)
        return family
