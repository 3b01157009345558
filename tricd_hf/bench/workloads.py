"""The work that the cases time. Each method prepares, untimed, and returns the work itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tricd_hf.backbones.family import Family, Inputs, end_tokens
from tricd_hf.backends.local.backend import LocalBackend
from tricd_hf.backends.local.branch import Branch
from tricd_hf.backends.local.chat import Chat
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.bench.clips import panning_clip
from tricd_hf.bench.floors import Shape
from tricd_hf.bench.meter import TokenClock
from tricd_hf.decoding import answering
from tricd_hf.decoding.processor import TriCDProcessor
from tricd_hf.driver.wrapper import TriCD
from tricd_hf.errors import import_extra
from tricd_hf.methods.auto import Auto
from tricd_hf.methods.blank import Black, Blank
from tricd_hf.methods.checked import Checked
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.method import PLAIN, Method
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.methods.rivals import Rivals
from tricd_hf.methods.views import Original
from tricd_hf.policy.config import Grid, PolicyConfig
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.video.reading import Video, read_video

Work = Callable[[TokenClock], object]

SHORT_ANSWER = 2  # "Yes" and the end of the reply
WIDE_FRAMES = 32
QUESTIONS = [
    f"Is this true of the video: {claim}?\nAnswer Yes or No."
    for claim in (
        "the camera pans to the left",
        "a person walks into the room and sits down",
        "the pattern is mostly red",
        "a dog runs after a ball",
        "it gets darker towards the end",
        "two cars stand beside each other",
        "the camera zooms in on a face",
        "something falls from a table",
        "the scene is outdoors",
        "a door opens before the light comes on",
    )
]
SIDE, ORDER, COUNT = (
    f"{question}\nAnswer Yes or No."
    for question in (
        "Is the dark patch of the pattern to the left of the bright one?",
        "Does the dark patch of the pattern appear before the bright one?",
        "Are there two dark patches in the middle of the moving pattern?",
    )
)
LONG_QUESTION = "Describe the video in detail."


@dataclass(frozen=True)
class _FourTools(Method):
    """A policy that uses all of four tools, three of which need an encoding, and every beta."""

    _tools = cycle(["reverse", "mirror_horizontal", "mirror_vertical", "grayscale"])
    _betas = cycle(Grid().betas)

    def for_prompt(self, ids: Tensor) -> Method:
        return replace(self, tools=[next(self._tools)], beta=next(self._betas))


class _AlwaysRivals(Rivals):
    """The costly case of a count: the model says yes, and so the rivals are asked."""

    def needs_variants(self, original: Tensor) -> Tensor:
        return original.argmax(-1) >= 0


@dataclass
class Workloads:
    load: Callable[[], tuple[Family, Any]]
    """Gives the family and the saliency model. The reading cases need neither."""
    scratch: Path
    frames: int
    max_pixels: int | None
    new_tokens: int
    own: dict[str, Any]
    """The user's `method`, `policy` and `tools`."""

    @cached_property
    def _loaded(self) -> tuple[Family, Any]:
        return self.load()

    @property
    def family(self) -> Family:
        return self._loaded[0]

    @property
    def parts(self) -> dict[str, Any]:
        return {"vision": self.family.tower, "language": self.family.model.get_decoder()}

    def warm_up(self, sides: Sequence[str]) -> None:
        """A GPU prepares kernels for each new shape. On a CPU, one short pass loads all."""
        if self.family.model.device.type == "cpu":
            self._with_processor(self._inputs(QUESTIONS[0], 2), SHORT_ANSWER)(TokenClock())
            return
        for side in sides:
            getattr(self, side)()(TokenClock())

    def shape(self) -> Shape:
        inputs = self._inputs(QUESTIONS[0])
        tokens, (clip,) = Tokens.of(self.family, inputs), self.family.clips(inputs)
        assert clip is not None
        video_share = tokens.vision_span(self.family)[1] / tokens.ids.shape[1]
        return Shape(1 - video_share, pairs_frames=len(clip.pixels) > clip.grid[0])

    def short_plain(self) -> Work:
        return self._generate(self.family.model, self._inputs(QUESTIONS[0]), SHORT_ANSWER)

    def short_reverse(self) -> Work:
        return self._with_processor(self._inputs(QUESTIONS[0]), SHORT_ANSWER)

    def short_blur(self) -> Work:
        return self._with_processor(self._inputs(QUESTIONS[0]), SHORT_ANSWER, tools=["blur"])

    def short_reverse_pairs(self) -> Work:
        inputs = self._inputs(QUESTIONS[0])
        return self._with_processor(inputs, SHORT_ANSWER, tools=["reverse_pairs"])

    def short_auto(self) -> Work:
        return self._with_processor(self._inputs(QUESTIONS[0]), SHORT_ANSWER, method=Auto())

    def short_side(self) -> Work:
        return self._with_processor(self._inputs(SIDE), SHORT_ANSWER, method=Auto())

    def short_order(self) -> Work:
        return self._with_processor(self._inputs(ORDER), SHORT_ANSWER, method=Auto())

    def short_count(self) -> Work:
        return self._with_processor(self._inputs(COUNT), SHORT_ANSWER, method=_AlwaysRivals())

    def short_own(self) -> Work:
        inputs = self._inputs(QUESTIONS[0])
        return self._with_processor(inputs, SHORT_ANSWER, **self.own, plausibility=None)

    def short_sure(self) -> Work:
        """What any cut-off does where the model is sure of each token."""
        return self._with_processor(self._inputs(QUESTIONS[0]), SHORT_ANSWER, plausibility=1.0)

    def three_passes(self) -> Work:
        method = Method("", **self._settings())
        views = [Original(), *(view for _, view in method.branches().values())]
        family, inputs = self.family, self._inputs(QUESTIONS[0])
        tokens, (clip,) = Tokens.of(family, inputs), family.clips(inputs)
        assert clip is not None

        def work(clock: TokenClock) -> None:
            for view in views:
                video = EncodedVideo(family, clip)
                features = {family.modality: video.visible(view.features(video))}
                branch = Branch.start(family, tokens, features)
                for _ in range(SHORT_ANSWER - 1):
                    branch.advance(branch.logits.argmax(-1, keepdim=True))

        return work

    def long_plain(self) -> Work:
        return self._generate(self.family.model, self._inputs(LONG_QUESTION), self.new_tokens)

    def long_wrapper(self) -> Work:
        wrapped = TriCD(self.family.model, self.family.processor, policy=None, **self._settings())
        return self._generate(wrapped, self._inputs(LONG_QUESTION), self.new_tokens)

    def long_blank(self) -> Work:
        return self._generate(
            self._describer(Blank()), self._inputs(LONG_QUESTION), self.new_tokens
        )

    def long_checked(self) -> Work:
        """Its cost grows with what is flagged, so that depends on the model and the clip."""
        wrapped, video, tokens = self._describer(Checked()), self._video(), self.new_tokens
        options: dict[str, Any] = {"max_pixels": self.max_pixels, "max_new_tokens": tokens}
        options["suppress_tokens"] = end_tokens(self.family.model)
        return lambda clock: wrapped.ask(video, LONG_QUESTION, **options)

    def _describer(self, method: Method) -> TriCD:
        """A wrapper as it is after the first video of a shape, which also encodes the black one."""
        (clip,) = self.family.clips(self._inputs(LONG_QUESTION))
        assert clip is not None
        Black().features(EncodedVideo(self.family, clip))
        return TriCD(self.family.model, self.family.processor, method)

    def long_processor(self) -> Work:
        return self._with_processor(self._inputs(LONG_QUESTION), self.new_tokens)

    def long_cut_off(self) -> Work:
        return self._with_processor(self._inputs(LONG_QUESTION), self.new_tokens, plausibility=0.1)

    def many_plain(self) -> Work:
        family, video = self.family, self._video()

        def work(clock: TokenClock) -> None:
            chat = Chat(family, video, self.max_pixels)  # timed, as it is in a backend
            for text in QUESTIONS:
                self._generate(family.model, self._on_device(chat.inputs(Prompt(text))), 1)(
                    TokenClock()
                )

        return work

    def many_shared(self) -> Work:
        return self._many(MethodResolver(PLAIN))

    def many_reverse(self) -> Work:
        return self._many(MethodResolver(Method("", **self._settings())))

    def many_policy(self) -> Work:
        config = self.family.model.config
        network = PolicyConfig(
            base_model="",
            model_type=config.model_type,
            hidden_size=config.get_text_config().hidden_size,
            objective="reinforce",
            tools=({"name": "reverse"},),
        )
        method = _FourTools("", **self._settings(), pinned=("tools", "beta"))
        return self._many(MethodResolver(method, TriCDPolicy(network)))

    def wide_plain(self) -> Work:
        inputs = self._inputs(QUESTIONS[0], WIDE_FRAMES)
        return self._generate(self.family.model, inputs, SHORT_ANSWER)

    def wide_reverse(self) -> Work:
        return self._with_processor(self._inputs(QUESTIONS[0], WIDE_FRAMES), SHORT_ANSWER)

    def pyav_720p(self) -> Work:
        path = self._720p
        return lambda clock: read_video(path)

    def decord_720p(self) -> Work:
        return _decord(self._720p)

    def pyav_360p(self) -> Work:
        path = self._five_minutes
        return lambda clock: read_video(path)

    def decord_360p(self) -> Work:
        return _decord(self._five_minutes)

    @cached_property
    def _720p(self) -> Path:
        return panning_clip(self.scratch / "720p.mp4", 720, 1280)

    @cached_property
    def _five_minutes(self) -> Path:
        return panning_clip(self.scratch / "long.mp4", 360, 640, repeats=30)

    @cached_property
    def _360p(self) -> Path:
        return panning_clip(self.scratch / "360p.mp4", 360, 640)

    def _video(self, frames: int | None = None) -> Video:
        return read_video(self._360p, frames or self.frames, max_pixels=self.max_pixels)

    def _inputs(self, text: str, frames: int | None = None) -> Inputs:
        chat = Chat(self.family, self._video(frames), self.max_pixels)
        return self._on_device(chat.inputs(Prompt(text)))

    def _on_device(self, inputs: Inputs) -> Inputs:
        device = self.family.model.device
        return {k: v.to(device) if torch.is_tensor(v) else v for k, v in inputs.items()}

    def _settings(self, **changes: Any) -> dict[str, Any]:
        """The paper's, without a cut-off, so that every branch runs."""
        fixed = {"tools": ["reverse"], "plausibility": 0.0, "saliency_model": self._loaded[1]}
        return fixed | changes

    def _generate(self, model: Any, inputs: Inputs, tokens: int) -> Callable[..., object]:
        greedy = {"do_sample": False, "min_new_tokens": tokens, "max_new_tokens": tokens}
        return lambda clock, **more: model.generate(**inputs, **greedy, streamer=clock, **more)

    def _with_processor(
        self, inputs: Inputs, tokens: int, policy: str | None = None, **changes: Any
    ) -> Work:
        family, settings = self.family, self._settings(policy=policy, **changes)
        generate = self._generate(family.model, inputs, tokens)

        def work(clock: TokenClock) -> None:
            with TriCDProcessor(family.model, family.processor, inputs, **settings) as tricd:
                generate(clock, logits_processor=tricd)

        return work

    def _many(self, resolver: MethodResolver) -> Work:
        family, video = self.family, self._video()
        questions = [Prompt(text, ("Yes", "No")) for text in QUESTIONS]
        return lambda clock: answering.choose(
            LocalBackend.of_video(family, video, self.max_pixels), questions, [resolver]
        )


def _decord(path: Path) -> Work:
    """decord as people use it, without the checks of our own decord backend."""
    decord = import_extra("decord", "decord")

    def work(clock: TokenClock) -> object:
        reader = decord.VideoReader(str(path))
        return reader.get_batch(torch.linspace(0, len(reader) - 1, 8).long().tolist()).asnumpy()

    return work
