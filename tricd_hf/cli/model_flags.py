"""Flags for a model and its decoding, which mean the same in every command."""

import runpy
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tricd_hf import defaults
from tricd_hf.errors import MissingFileError
from tricd_hf.progress import note

if TYPE_CHECKING:
    from tricd_hf.decoding.recipe import Recipe


class PresetName(StrEnum):
    paper = "paper"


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
MaxPixels = Annotated[int | None, _model("Shrink larger frames to this many pixels.", min=1)]
MaxNewTokens = Annotated[
    int | None, _model("The longest reply.", min=1, show_default=str(defaults.MAX_NEW_TOKENS))
]
Prompt = Annotated[
    str | None, _model("A template with {question}, {options} and {instruction}, or its file.")
]

Methods = Annotated[list[str] | None, _decoding("Repeat it for several.", "--method")]
Policy = Annotated[str, _decoding("A folder or Hub id; auto for the shipped one; none.")]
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
        runpy.run_path(str(file), run_name=f"tricd_plugin_{file.stem}")


def frame_rate(frames: int | None, fps: float | None, preset: PresetName | None) -> float | None:
    return defaults.PAPER_FPS if preset and frames is None and fps is None else fps


def prompt_template(prompt: str | None) -> str | None:
    """The template itself, or else what the file of that name holds."""
    if prompt is None or "{" in prompt:
        return prompt
    if not Path(prompt).is_file():
        raise MissingFileError(f"--prompt {prompt!r} has no {{question}}, and is no file either.")
    return Path(prompt).read_text(encoding="utf-8-sig")


def tool_names(tools: Sequence[str] | None) -> list[str] | None:
    names = [name.strip() for value in tools or () for name in value.split(",")]
    return [name for name in names if name not in ("none", "")] if tools else None


def recipes(
    model: str, methods: Sequence[str], policy: str, preset: PresetName | None, **flags: Any
) -> list["Recipe"]:
    """One for each method. A flag leaves alone what makes a method itself, as vcd's alphas do."""
    from tricd_hf.decoding.methods import as_method
    from tricd_hf.decoding.recipe import Recipe

    given = {name: value for name, value in flags.items() if value is not None}
    Recipe.create(model, "tricd", None, **given)  # checks the flags that no method takes, too
    chosen = [as_method(name) for name in dict.fromkeys(methods)]
    for name in given:
        if all(name in method.pinned for method in chosen):
            note(f"--{name.replace('_', '-')} has no effect on {', '.join(methods)}.")
    settings = (defaults.PAPER_SETTINGS if preset else {}) | given
    return [
        Recipe.create(
            model,
            method,
            None if policy.lower() == "none" else policy,
            **{name: value for name, value in settings.items() if name not in method.pinned},
        )
        for method in chosen
    ]
