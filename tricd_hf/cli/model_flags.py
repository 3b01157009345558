"""Flags for a model and its decoding, which mean the same in every command."""

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tricd_hf import defaults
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


def _model(help: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Model and video", **options)


def _decoding(help: str, *names: str, **options: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Decoding", **options)


Model = Annotated[str, _model("A Hub id or a folder.")]
Revision = Annotated[str | None, _model("The model's branch, tag or commit on the Hub.")]
Device = Annotated[str | None, _model("cpu, cuda, cuda:N, mps, or auto for all GPUs.")]
Dtype = Annotated[str | None, _model("float32, bfloat16 or float16; by default the fastest.")]
Frames = Annotated[int | None, _model("Frames a video.", min=1, show_default=str(defaults.FRAMES))]
Fps = Annotated[float | None, _model("Frames a second, instead of --frames.")]
Sampling = Annotated[
    SamplingName, _model("Frames from the first to the last, or from the middle of equal parts.")
]
MaxPixels = Annotated[int | None, _model("Shrink larger frames to this many pixels.", min=1)]
MaxNewTokens = Annotated[
    int | None, _model("The longest reply.", min=1, show_default=str(defaults.MAX_NEW_TOKENS))
]
Prompt = Annotated[
    str | None, _model("A template with {question}, {options} and {instruction}, or its file.")
]

Methods = Annotated[list[str] | None, _decoding("Repeat it for several.", "--method")]
Policy = Annotated[str, _decoding("A folder, a Hub id, smolvlm2-500m (shipped), or none.")]
AlphaPositive = Annotated[float | None, _decoding("The weight of the salient video.")]
AlphaNegative = Annotated[float | None, _decoding("The weight of the perturbed video.")]
Tools = Annotated[
    list[str] | None, _decoding("Repeat it, or use commas; none for no tool.", "--tool", "--tools")
]
Beta = Annotated[float | None, _decoding("The share of spatial saliency, 0..1.")]
Weighting = Annotated[str | None, _decoding("centered, linear or sigmoid.")]
Plausibility = Annotated[
    float | None, _decoding("Drop tokens below this share of the top probability.")
]
SaliencyModel = Annotated[str | None, _decoding("A DINOv2 or DINOv3 model.")]
DecodingSeed = Annotated[
    int | None,
    _decoding("Fixes random tools.", min=0, show_default=str(defaults.SEED)),
]
WordsFile = Annotated[
    Path | None, _decoding("A TOML file that extends the words of auto, crossed and rivals.")
]
Preset = Annotated[
    PresetName | None, _decoding("paper: 2 frames a second, DINOv3 and linear weighting.")
]
Plugins = Annotated[
    list[Path] | None,
    _decoding("A Python file that registers your methods, tools or families.", "--plugin"),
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
    sampling: Sampling = SamplingName.ends
    max_pixels: MaxPixels = None
    preset: Preset = None
    plugins: Plugins = None

    def __post_init__(self) -> None:
        load_plugins(self.plugins)

    def default_methods(self) -> list[str]:
        """What runs when no --method is given."""
        return ["plain", "tricd"] if self.preset else ["plain", "tricd", "auto"]

    def settings(self, **others: Any) -> "Settings":
        from tricd_hf.driver.settings import Settings

        return Settings(
            model=self.model,
            revision=self.revision,
            dtype=self.dtype,
            frames=self.frames,
            fps=defaults.frame_rate(self.preset, self.frames, self.fps),
            max_pixels=self.max_pixels,
            sampling=self.sampling.value,
            **others,
        )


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

    def resolvers(self, model: ModelFlags, names: Sequence[str]) -> list["MethodResolver"]:
        """One for each method. No flag changes what makes a method itself, like vcd's alphas."""
        from tricd_hf.methods.closed import ClosedMethod
        from tricd_hf.methods.method import SETTINGS
        from tricd_hf.methods.registry import as_method
        from tricd_hf.methods.resolver import MethodResolver

        flags = {name: getattr(self, name) for name in SETTINGS} | {"tools": tool_names(self.tools)}
        given = {name: value for name, value in flags.items() if value is not None}
        # Flags that no method takes are checked too.
        MethodResolver.create(model.model, "tricd", None, given)
        methods = [as_method(name) for name in dict.fromkeys(names)]
        if self.words and not any(isinstance(method, ClosedMethod) for method in methods):
            note(f"--words has no effect on {', '.join(names)}.")
        if self.words:
            methods = [
                replace(m, words=self.words) if isinstance(m, ClosedMethod) else m for m in methods
            ]
        for name in given:
            if all(name in method.pinned for method in methods):
                note(f"--{name.replace('_', '-')} has no effect on {', '.join(names)}.")

        preset = defaults.PAPER_SETTINGS if model.preset else {}
        resolvers = [
            MethodResolver.create(model.model, method, policy_name(self.policy), given, preset)
            for method in methods
        ]
        if self.policy.lower() not in ("auto", "none") and all(r.policy is None for r in resolvers):
            note(f"--policy has no effect on {', '.join(names)}.")
        return resolvers
