"""The work that the cases time. Each method prepares, untimed, and returns the work itself."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from transformers import BatchFeature

from tricd_hf import defaults
from tricd_hf.backbones.family import Family, Inputs, end_tokens
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.chat import Chat
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.bench.cases import EVENT, LONG, QUESTIONS, SENTENCE
from tricd_hf.bench.clips import panning_clip
from tricd_hf.bench.meter import TokenClock
from tricd_hf.decoding import answering
from tricd_hf.decoding.processor import TriCDProcessor
from tricd_hf.driver.wrapper import TriCD
from tricd_hf.errors import import_extra
from tricd_hf.methods.auto import Auto
from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.blank import Black
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.inquiry import Inquiry, Verdict
from tricd_hf.methods.method import PLAIN, Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.policy.config import Grid, PolicyConfig
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.video.reading import Video, read_video
from tricd_hf.video.search import FrameSearch

if TYPE_CHECKING:
    from tricd_hf.bench.server import ServerWorkloads

Work = Callable[[TokenClock], object]

SHORT_ANSWER = 2  # "Yes" and the end of the reply


@dataclass(frozen=True)
class _FourTools(Method):
    """A policy that uses all of four tools, three of which need an encoding, and every beta."""

    _tools = cycle(["reverse", "mirror_horizontal", "mirror_vertical", "grayscale"])
    _betas = cycle(Grid().betas)

    def for_prompt(self, ids: Tensor) -> Method:
        return replace(self, tools=[next(self._tools)], beta=next(self._betas))


@dataclass(frozen=True)
class _CostlyAuto(Auto):
    """`auto` with a model that says yes. A no would skip a count's rivals, and a denial a reply."""

    def decide(self, prompt: Prompt, original: Tensor) -> Inquiry[Verdict]:
        return super().decide(prompt, original.sort(descending=True).values)

    def check_premises(self, prompt: Prompt) -> Inquiry[Verdict]:
        return replace((yield from super().check_premises(prompt)), reply=None)


@dataclass
class Workloads:
    family: Family
    saliency_model: Any
    cleanup: ExitStack
    """It stops the server, if a case has started one."""
    scratch: Path
    frames: int
    max_pixels: int | None
    new_tokens: int
    own: dict[str, Any]
    """The user's `method`, `policy` and `tools`."""
    search_model: str | None = None

    @property
    def clip(self) -> Path:
        return panning_clip(self.scratch)

    @cached_property
    def server(self) -> "ServerWorkloads":
        from tricd_hf.bench.server import ServerWorkloads

        return ServerWorkloads(self)

    @property
    def parts(self) -> dict[str, Any]:
        return {"vision": self.family.tower, "language": self.family.model.get_decoder()}

    def warm_up(self, works: Iterable[Work]) -> None:
        """A GPU prepares kernels for each new shape. On a CPU, two short passes load all."""
        if self.family.model.device.type == "cpu":
            works = (self.in_processor(frames=2), self.check(frames=1))
        for work in works:
            work(TokenClock())

    @cached_property
    def shape(self) -> tuple[float, bool]:
        """What the floors depend on in the model and its prompt: the arguments of `Passes.work`."""
        inputs = self._inputs(QUESTIONS[0])
        tokens, (clip,) = Tokens.of(self.family, inputs), filter(None, self.family.clips(inputs))
        video_share = tokens.vision_span(self.family)[1] / tokens.ids.shape[1]
        return 1 - video_share, len(clip.pixels) > clip.grid[0]

    def plain(self, question: str = QUESTIONS[0], frames: int | None = None) -> Work:
        return self._generate(self.family.model, self._inputs(question, frames), question)

    def in_processor(
        self, question: str = QUESTIONS[0], frames: int | None = None, **settings: Any
    ) -> Work:
        family, inputs = self.family, self._inputs(question, frames)
        generate = self._generate(family.model, inputs, question)
        settings = {"policy": None} | self._paper | settings

        def work(clock: TokenClock) -> None:
            with TriCDProcessor(family.model, family.processor, inputs, **settings) as tricd:
                generate(clock, logits_processor=tricd)

        return work

    def auto(self, question: str) -> Work:
        return self.in_processor(question, method=_CostlyAuto(), **dict.fromkeys(self._paper))

    def own_settings(self) -> Work:
        return self.in_processor(**self.own, plausibility=None)

    def in_wrapper(self) -> Work:
        return self._generate(self._wrapper("tricd", **self._paper), self._inputs(LONG), LONG)

    def blank(self) -> Work:
        return self._generate(self._wrapper("blank"), self._with_black_encoded(), LONG)

    def checked(self) -> Work:
        """Its cost grows with what is flagged, so that depends on the model and the clip."""
        self._with_black_encoded()
        return self.ask(LONG, "checked", self.new_tokens, video=self._video())

    def ask(
        self,
        question: str,
        method: str | None = None,
        tokens: int = SHORT_ANSWER,
        options: Sequence[str] = (),
        minutes: int = 0,
        video: Video | None = None,
    ) -> Work:
        """`TriCD.ask`, by default with `auto`, from the file to a reply of exactly `tokens`."""
        wrapped = self._wrapper(method or _CostlyAuto())
        source = video or panning_clip(self.scratch, minutes=minutes)
        arguments: dict[str, Any] = {"max_pixels": self.max_pixels, "options": options}
        if not (video or minutes):
            arguments["sampling"] = "ends"  # Else one frame of the short clip would start a search.
        if not video:
            arguments["num_frames"] = defaults.FRAMES if minutes else self.frames
        if not options:
            arguments |= {"max_new_tokens": tokens, "suppress_tokens": end_tokens(wrapped.model)}
        return lambda clock: wrapped.ask(source, question, **arguments)

    def check(self, frames: int | None = None) -> Work:
        wrapped, clip, count = self._wrapper("auto"), self.clip, frames or self.frames
        return lambda clock: wrapped.check(
            clip, SENTENCE, num_frames=count, sampling="ends", max_pixels=self.max_pixels
        )

    def search(self, minutes: int, earlier: str | None = None) -> Work:
        """A question on a video that has never been searched, or only for an `earlier` one."""
        clip = panning_clip(self.scratch, minutes=minutes)
        search = FrameSearch(clip, model=self.search_model, device=self.family.model.device)
        search.forget()
        if earlier:
            search.find([earlier], defaults.FRAMES)
        else:
            clip.touch()  # The file's digest is computed again too.
        return self.ask(EVENT, minutes=minutes)

    def many_plain(self) -> Work:
        model, video = self.family.model, self._video()

        def work(clock: TokenClock) -> None:
            chat = Chat(self.family, video, self.max_pixels)  # timed, as it is in a backend
            for text in QUESTIONS:
                inputs = BatchFeature(chat.inputs(Prompt(text))).to(model.device)
                model.generate(**inputs, do_sample=False, max_new_tokens=1)

        return work

    def many(self, plain: bool = False, by: MethodResolver | None = None) -> Work:
        resolver = by or MethodResolver(PLAIN if plain else Method("", **self._paper))
        tasks = [(Prompt(text, ("Yes", "No")), resolver) for text in QUESTIONS]
        backend = partial(LocalBackend.of_video, self.family, self._video(), self.max_pixels)
        return lambda clock: answering.choose(backend(), tasks)

    def by_policy(self) -> Work:
        config = self.family.model.config
        network = PolicyConfig(
            base_model="",
            model_type=config.model_type,
            hidden_size=config.get_text_config().hidden_size,
            objective="reinforce",
            tools=({"name": "reverse"},),
        )
        method = _FourTools("", **self._paper, pinned=("tools", "beta"))
        return self.many(by=MethodResolver(method, TriCDPolicy(network)))

    def pyav(self, **clip: int) -> Work:
        path = panning_clip(self.scratch, **clip)
        return lambda clock: read_video(path)

    def decord(self, **clip: int) -> Work:
        """decord as people use it, without the checks of our own decord backend."""
        decord, path = import_extra("decord", "decord"), panning_clip(self.scratch, **clip)

        def work(clock: TokenClock) -> object:
            reader = decord.VideoReader(str(path))
            return reader.get_batch(torch.linspace(0, len(reader) - 1, 8).long().tolist()).asnumpy()

        return work

    @property
    def _paper(self) -> dict[str, Any]:
        """The paper's settings, without a cut-off, so that every branch runs."""
        return {"tools": ["reverse"], "plausibility": 0.0, "saliency_model": self.saliency_model}

    def _video(self, frames: int | None = None) -> Video:
        return read_video(self.clip, frames or self.frames, max_pixels=self.max_pixels)

    def _inputs(self, text: str, frames: int | None = None) -> Inputs:
        chat = Chat(self.family, self._video(frames), self.max_pixels)
        return BatchFeature(chat.inputs(Prompt(text))).to(self.family.model.device)

    def _with_black_encoded(self) -> Inputs:
        """Inputs for a description. A model keeps the black video from the first of a shape."""
        inputs = self._inputs(LONG)
        (clip,) = filter(None, self.family.clips(inputs))
        Black().features(EncodedVideo(self.family, clip))
        return inputs

    def _wrapper(self, method: str | BaseMethod, **settings: Any) -> TriCD:
        model, processor = self.family.model, self.family.processor
        return TriCD(model, processor, method, None, search_model=self.search_model, **settings)

    def _generate(self, model: Any, inputs: Inputs, question: str) -> Callable[..., object]:
        tokens = self.new_tokens if question == LONG else SHORT_ANSWER
        greedy = {"do_sample": False, "min_new_tokens": tokens, "max_new_tokens": tokens}
        return lambda clock, **more: model.generate(**inputs, **greedy, streamer=clock, **more)
