"""Flags for a model and its decoding, which mean the same in every command."""

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tricd_hf import defaults
from tricd_hf.data import cells
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.progress import note

if TYPE_CHECKING:
    from tricd_hf.driver.settings import Settings
    from tricd_hf.methods.resolver import MethodResolver


class PresetName(StrEnum):
    paper = "paper"


class SamplingName(StrEnum):
    ends = "ends"
    middle = "middle"
    search = "search"


def _model(help: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Model and video", **options)


def _paper(help: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="The paper's methods", **options)


def _decoding(help: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Decoding", **options)


Model = Annotated[
    str, _model("The model to use: a Hub id, a folder, or a PEFT adapter of either kind.")
]
Revision = Annotated[
    str | None, _model("Use this branch, tag or commit of the model.", show_default="main")
]
Device = Annotated[
    str | None,
    _model("Run on cpu, cuda, cuda:N or mps; auto uses all GPUs.", show_default="the best one"),
]
Dtype = Annotated[
    str | None, _model("Load in float32, bfloat16 or float16.", show_default="the fastest")
]
Frames = Annotated[
    int | None,
    _model(
        "How many frames the model sees of each video.", min=1, show_default=str(defaults.FRAMES)
    ),
]
Fps = Annotated[float | None, _model("Take this many frames a second, instead of --frames.")]
Sampling = Annotated[
    SamplingName | None,
    _model(
        "How frames are chosen: from the first to the last, from the middle of equal parts, or "
        "by a search for what the question is about.",
        show_default="ends; outside eval, auto and check search a long video",
    ),
]
SearchModel = Annotated[
    str | None,
    _model("The image-text encoder that searches a video.", show_default=defaults.SEARCH_MODEL),
]
MaxPixels = Annotated[
    int | None, _model("Shrink larger frames to this many pixels.", min=1, show_default="no limit")
]
MaxNewTokens = Annotated[
    int | None,
    _model("End a reply after this many tokens.", min=1, show_default=str(defaults.MAX_NEW_TOKENS)),
]
Thinking = Annotated[bool, _model("Let a model that can reason do so before it replies.")]
_TIME: dict[str, Any] = {"parser": cells.seconds, "metavar": "TIME"}
Start = Annotated[
    float | None, _model("Start at this time, such as 75 or 1:15.", show_default="0", **_TIME)
]
End = Annotated[float | None, _model("Stop at this time.", show_default="the end", **_TIME)]
Prompt = Annotated[
    str | None,
    _model(
        "Ask with this template, or the one in this file.",
        show_default="{question}, {options} and {instruction} on a line each",
    ),
]

Methods = Annotated[
    list[str] | None,
    _decoding(
        "Decode with this method; repeat the flag for several. Ours are auto, crossed, rivals, "
        "blank and checked. The paper's are plain, blind, tricd, vcd, motioncd, tcd, dino-heal, "
        "tricd-random, tricd-uniform and tricd-no-negative, -no-positive, -no-spatial, -no-motion.",
        "--method",
        show_default="plain and auto; eval adds tricd",
    ),
]
WordsFile = Annotated[
    Path | None, _decoding("Extend the words of auto, crossed and rivals with this TOML file.")
]
Plugins = Annotated[
    list[Path] | None,
    _decoding("Run this Python file, which registers your methods, tools or families.", "--plugin"),
]
Policy = Annotated[
    str,
    _paper(
        "Let this policy choose the settings: a folder, a Hub id or smolvlm2-500m.",
        show_default="none",
    ),
]
AlphaPositive = Annotated[
    float | None, _paper("How much the saliency-weighted video counts.", show_default="0.8")
]
AlphaNegative = Annotated[
    float | None, _paper("How much the perturbed video counts.", show_default="0.4")
]
Tools = Annotated[
    list[str] | None,
    _paper(
        "Perturb the video with these tools, separated by commas, or with none.",
        *("--tool", "--tools"),
        show_default="reverse",
    ),
]
Beta = Annotated[
    float | None, _paper("The share of spatial saliency; the rest is motion.", show_default="0.5")
]
Weighting = Annotated[
    str | None,
    _paper("How saliency weights tokens: centered, linear or sigmoid.", show_default="centered"),
]
Plausibility = Annotated[
    float | None, _paper("Drop tokens below this share of the top probability.", show_default="0")
]
SaliencyModel = Annotated[
    str | None, _paper("Take saliency from this DINOv2 or DINOv3.", show_default="DINOv2-small")
]
DecodingSeed = Annotated[
    int | None, _paper("Fix the tools' random choices.", min=0, show_default=str(defaults.SEED))
]
Preset = Annotated[
    PresetName | None, _paper("Use the paper's 2 frames a second, DINOv3 and linear weighting.")
]


def load_plugins(files: Sequence[Path] | None) -> None:
    for file in files or ():
        if not file.is_file():
            raise MissingFileError(f"The plugin {file} does not exist. Check the path.")
        sys.path.append(str(file.resolve().parent))  # as a script can import its neighbours
        module = ModuleType(f"tricd_plugin_{file.stem}")
        try:
            vars(module).update(runpy.run_path(str(file), run_name=module.__name__))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == str(file)]
            raise TriCDError(
                f"The plugin {file} failed{''.join(lines[-1:])}: {type(error).__name__}: {error}\n"
                f"Mend it; `python {file}` shows the whole traceback."
            ) from error
        sys.modules[module.__name__] = module  # A run finds the file of a class by its module.


def prompt_template(prompt: str | None) -> str | None:
    """The template itself, or else what the file of that name holds."""
    if prompt is None or "{" in prompt:
        return prompt
    if not os.path.isfile(prompt):  # noqa: PTH113 - Path raises on a long text
        raise MissingFileError(f"--prompt {prompt!r} has no {{question}}, and is no file either.")
    try:
        return Path(prompt).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TriCDError(f"{prompt} is not UTF-8 text. Save it as UTF-8.") from None


def policy_name(policy: str) -> str | None:
    return None if policy.lower() == "none" else policy


def tool_names(tools: Sequence[str] | None) -> list[str] | None:
    names = [name.strip() for value in tools or () for name in value.split(",")]
    return [name for name in names if name.lower() not in ("none", "")] if tools else None


@dataclass(frozen=True)
class ModelFlags:
    model: Model = defaults.MODEL
    revision: Revision = None
    device: Device = None
    dtype: Dtype = None
    frames: Frames = None
    fps: Fps = None
    sampling: Sampling = None
    search_model: SearchModel = None
    max_pixels: MaxPixels = None
    thinking: Thinking = False
    preset: Preset = None
    plugins: Plugins = None

    def __post_init__(self) -> None:
        load_plugins(self.plugins)

    def settings(self, may_search: bool = False, **others: Any) -> "Settings":
        """With `may_search`, a long video is searched unless the flags choose the sampling."""
        from tricd_hf.driver.settings import Settings

        return Settings(
            model=self.model,
            revision=self.revision,
            dtype=self.dtype,
            frames=self.frames,
            fps=defaults.frame_rate(self.preset, self.frames, self.fps),
            max_pixels=self.max_pixels,
            sampling=self.sampling.value if self.sampling else defaults.SAMPLING,
            may_search=may_search and self.sampling is None,
            search_model=self.search_model,
            thinking=self.thinking,
            **others,
        )


@dataclass(frozen=True)
class PartFlags:
    start: Start = None
    end: End = None


@dataclass(frozen=True)
class DecodingFlags:
    methods: Methods = None
    policy: Policy = "auto"
    alpha_positive: AlphaPositive = None
    alpha_negative: AlphaNegative = None
    tools: Tools = None
    beta: Beta = None
    weighting: Weighting = None
    plausibility: Plausibility = None
    saliency_model: SaliencyModel = None
    max_new_tokens: MaxNewTokens = None
    seed: DecodingSeed = None
    words: WordsFile = None

    def beside_plain(self, model: ModelFlags) -> list[str]:
        """Plain and the named methods; else auto, or tricd if a flag gives one of its settings."""
        own = (self.alpha_positive, self.alpha_negative, self.tools, self.beta, self.weighting)
        is_paper = model.preset or self.policy != "auto" or any(each is not None for each in own)
        return ["plain", *(self.methods or ["tricd" if is_paper else "auto"])]

    def resolvers(self, model: ModelFlags, names: Sequence[str]) -> list["MethodResolver"]:
        """One for each method. No flag changes what makes a method itself, like vcd's alphas."""
        from tricd_hf.methods.method import SETTINGS
        from tricd_hf.methods.registry import as_method
        from tricd_hf.methods.resolver import MethodResolver, settings_of

        flags = {name: getattr(self, name) for name in SETTINGS} | {"tools": tool_names(self.tools)}
        given = {name: value for name, value in flags.items() if value is not None}
        # Flags that no method takes are checked too.
        MethodResolver.create("tricd", None, given)
        methods = [as_method(name) for name in dict.fromkeys(names)]
        for name in [*given, *(["words"] if self.words else [])]:
            if not any(name in settings_of(m) - set(m.pinned) for m in methods):
                note(f"--{name.replace('_', '-')} has no effect on {', '.join(names)}.")
        given["words"] = self.words

        preset = defaults.PAPER_SETTINGS if model.preset else {}
        resolvers = [
            MethodResolver.create(method, policy_name(self.policy), given, preset)
            for method in methods
        ]
        if self.policy.lower() not in ("auto", "none") and all(r.policy is None for r in resolvers):
            note(f"--policy has no effect on {', '.join(names)}.")
        return resolvers
