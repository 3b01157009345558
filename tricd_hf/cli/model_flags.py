"""Flags for a model and its decoding, which mean the same in every command."""

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from tricd_hf import defaults
from tricd_hf.cli.groups import flag
from tricd_hf.data import cells
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import read_text
from tricd_hf.progress import note
from tricd_hf.video.stretches import check_times

if TYPE_CHECKING:
    from tricd_hf.driver.driver import Driver
    from tricd_hf.driver.settings import Settings
    from tricd_hf.methods.resolver import MethodResolver

_model = partial(flag, rich_help_panel="Model and video")
_paper = partial(flag, rich_help_panel="The paper's methods")
_decoding = partial(flag, rich_help_panel="Decoding")
_time = partial(_model, parser=cells.seconds, metavar="TIME")

# These flags go into `Settings` as they are.
_SETTINGS = {"model", "endpoint", "revision", "dtype", "frames", "max_pixels", "search_model"}
_SETTINGS |= {"thinking", "max_new_tokens"}


def _load_plugins(files: Sequence[Path] | None) -> None:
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


def _prompt_template(prompt: str | None) -> str | None:
    """The template itself, or else what the file of that name holds."""
    if prompt is None or "{" in prompt:
        return prompt
    if not os.path.isfile(prompt):  # noqa: PTH113 - Path raises on a long text
        raise MissingFileError(f"--prompt {prompt!r} has no {{question}}, and is no file either.")
    return read_text(Path(prompt)).replace("\r\n", "\n")


Template = Annotated[
    str | None,
    Option(
        help="Ask with this template, or the one in this file.",
        show_default="{question}, {options} and {instruction} on a line each",
        rich_help_panel="Model and video",
        callback=_prompt_template,
    ),
]


def is_local(name: str) -> bool:
    """Leaves out the flags of an endpoint, for a command that needs the model's inside."""
    return name not in ("endpoint", "concurrency")


def tool_names(tools: Sequence[str] | None) -> list[str] | None:
    names = [name.strip() for value in tools or () for name in value.split(",")]
    return [name for name in names if name.lower() not in ("none", "")] if tools else None


@dataclass(frozen=True)
class ModelFlags:
    """Which model runs, and what it is shown."""

    model: str = _model(
        "The model to use: a Hub id, a folder, or a PEFT adapter of either kind.",
        default=defaults.MODEL,
    )
    endpoint: str | None = _model(
        "Use the OpenAI-compatible server at this URL. Its key is TRICD_ENDPOINT_KEY."
    )
    concurrency: int | None = _model(
        "Send the endpoint this many requests at a time.", min=1, max=256, shown="4; 64 in serve"
    )
    revision: str | None = _model("Use this branch, tag or commit of the model.", shown="main")
    device: str | None = _model(
        "Run on cpu, cuda, cuda:N or mps; auto uses all GPUs.", shown="the best one"
    )
    dtype: str | None = _model("Load in float32, bfloat16 or float16.", shown="the fastest")
    frames: int | None = _model(
        "How many frames the model sees of each video.", min=1, shown=str(defaults.FRAMES)
    )
    fps: float | None = _model("Take this many frames a second, instead of --frames.")
    sampling: Literal["ends", "middle", "search"] | None = _model(
        "How frames are chosen: from the first to the last, from the middle of equal parts, or "
        "by a search for what the question is about.",
        shown="ends; outside eval, auto and check search a long video",
    )
    search_model: str | None = _model(
        "The image-text encoder that searches a video.", shown=defaults.SEARCH_MODEL
    )
    max_pixels: int | None = _model(
        "Shrink larger frames to this many pixels.", min=1, shown="no limit"
    )
    thinking: bool = _model("Let a model that can reason do so before it replies.", default=False)
    preset: Literal["paper"] | None = _paper(
        "Use the paper's 2 frames a second, DINOv3 and linear weighting."
    )
    plugins: list[Path] | None = _decoding(
        "Run this Python file, which registers your methods, tools or families.", "--plugin"
    )

    def __post_init__(self) -> None:
        _load_plugins(self.plugins)
        if self.concurrency and not self.endpoint:
            note("--concurrency has no effect without --endpoint.")

    def settings(self, may_search: bool = False, **others: Any) -> "Settings":
        """With `may_search`, a long video is searched unless the flags choose the sampling."""
        from tricd_hf.driver.settings import Settings

        return Settings(
            **{name: value for name, value in vars(self).items() if name in _SETTINGS},
            fps=defaults.frame_rate(self.preset, self.frames, self.fps),
            sampling=self.sampling or defaults.SAMPLING,
            may_search=may_search and self.sampling is None,
            **others,
        )

    def driver(
        self, settings: "Settings", resolvers: Sequence["MethodResolver"] = (), **options: Any
    ) -> "Driver":
        """`Driver.load` on the flags' device, or under torchrun on this process's own GPU."""
        from tricd_hf.driver.driver import Driver
        from tricd_hf.evaluation.processes import Processes

        device = None if settings.endpoint else Processes().device(self.device)
        options = {"concurrency": self.concurrency or defaults.CONCURRENCY} | options
        return Driver.load(settings, resolvers, device=device, **options)


@dataclass(frozen=True)
class PartFlags:
    """Which part of a video counts."""

    start: float | None = _time("Start at this time, such as 75 or 1:15.", shown="0")
    end: float | None = _time("Stop at this time.", shown="the end")

    def __post_init__(self) -> None:
        check_times(self.start, self.end)


@dataclass(frozen=True)
class DecodingFlags(ModelFlags):
    """A model, and the methods that decode with it."""

    methods: list[str] | None = _decoding(
        "Decode with this method; repeat the flag for several. Ours are auto, crossed, rivals, "
        "blank and checked. The paper's are plain, blind, tricd, vcd, motioncd, tcd, dino-heal, "
        "tricd-random, tricd-uniform and tricd-no-negative, -no-positive, -no-spatial, -no-motion.",
        "--method",
        shown="plain and auto; eval adds tricd",
    )
    policy: str | None = _paper(
        "Let this policy choose the settings: a folder, a Hub id or smolvlm2-500m.",
        default="auto",
        shown="none",
        callback=lambda name: None if name.lower() == "none" else name,
    )
    alpha_positive: float | None = _paper(
        "How much the saliency-weighted video counts.", shown="0.8"
    )
    alpha_negative: float | None = _paper("How much the perturbed video counts.", shown="0.4")
    tools: list[str] | None = _paper(
        "Perturb the video with these tools, separated by commas, or with none.",
        *("--tool", "--tools"),
        shown="reverse",
    )
    beta: float | None = _paper("The share of spatial saliency; the rest is motion.", shown="0.5")
    weighting: str | None = _paper(
        "How saliency weights tokens: centered, linear or sigmoid.", shown="centered"
    )
    plausibility: float | None = _paper(
        "Drop tokens below this share of the top probability.", shown="0"
    )
    saliency_model: str | None = _paper(
        "Take saliency from this DINOv2 or DINOv3.", shown="DINOv2-small"
    )
    max_new_tokens: int | None = _model(
        "End a reply after this many tokens.", min=1, shown=str(defaults.MAX_NEW_TOKENS)
    )
    seed: int | None = _paper("Fix the tools' random choices.", min=0, shown=str(defaults.SEED))
    words: Path | None = _decoding(
        "Extend the words of auto, crossed and rivals with this TOML file."
    )

    def load(
        self, names: Sequence[str], calibration: Path | None = None, **options: Any
    ) -> tuple["Driver", list["MethodResolver"]]:
        """A driver for a user's questions, and these methods. `options` go to `Driver.load`."""
        from tricd_hf.decoding.calibration import as_calibration

        settings = self.settings(may_search=True, generate=True)
        resolvers, loaded = self.resolvers(names), as_calibration(calibration, names)
        return self.driver(settings, resolvers, calibration=loaded, **options), resolvers

    def beside_plain(self) -> list[str]:
        """Plain and the named methods; else auto, or tricd if a flag gives one of its settings."""
        own = (self.alpha_positive, self.alpha_negative, self.tools, self.beta, self.weighting)
        is_paper = self.preset or self.policy != "auto" or any(each is not None for each in own)
        return ["plain", *(self.methods or ["tricd" if is_paper else "auto"])]

    def resolvers(self, names: Sequence[str]) -> list["MethodResolver"]:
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

        preset = defaults.PAPER_SETTINGS if self.preset else {}
        resolvers = [
            MethodResolver.create(method, self.policy, given, preset) for method in methods
        ]
        if self.policy not in ("auto", None) and all(r.policy is None for r in resolvers):
            note(f"--policy has no effect on {', '.join(names)}.")
        return resolvers
