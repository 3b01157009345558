"""All that decides what a model is shown in a run, and how it replies."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from tricd_hf import defaults
from tricd_hf.data.benchmarks import protocol as video_toc
from tricd_hf.data.question import Question
from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompt import DEFAULT_TEMPLATE, Prompt, check_template, prompt_for
from tricd_hf.video.reading import SAMPLINGS, check_choice

SEARCH = "search"


@dataclass(frozen=True)
class Settings:
    """What is left as None gets its default, which may be the protocol's."""

    model: str = defaults.MODEL
    revision: str | None = None
    dtype: str | None = None
    endpoint: str | None = None
    frames: int | None = None
    """Under a protocol, the most frames to take."""
    fps: float | None = None
    max_pixels: int | None = None
    prompt: str | None = None
    generate: bool = False
    max_new_tokens: int | None = None
    protocol: str | None = None
    seed: int = defaults.SEED
    sampling: str = defaults.SAMPLING
    may_search: bool = False
    """Whether the user left the sampling open, so that a long video may be searched."""
    search_model: str | None = None
    thinking: bool = False

    def __post_init__(self) -> None:
        check_choice(self.frames, self.fps, self.max_pixels, self.sampling, (*SAMPLINGS, SEARCH))
        for name, value in self._defaults().items():
            if getattr(self, name) in (None, "") or (name == "generate" and value):
                object.__setattr__(self, name, value)

    def _defaults(self) -> dict[str, object]:
        if self.protocol is None:
            return {
                "frames": None if self.fps else defaults.FRAMES,
                "prompt": check_template(self.prompt or DEFAULT_TEMPLATE),
                "generate": self.endpoint is not None,
                "max_new_tokens": defaults.MAX_NEW_TOKENS,
            }
        if self.protocol != video_toc.PROTOCOL:
            raise TriCDError(f"Unknown protocol {self.protocol!r}. There is {video_toc.PROTOCOL}.")
        if self.prompt or self.fps or self.sampling != defaults.SAMPLING:
            raise TriCDError(
                f"The protocol {self.protocol} has its own prompt and frames. "
                "Leave out --prompt, --fps, --sampling and --preset."
            )
        return {
            "frames": video_toc.FRAME_CAP,
            "max_pixels": video_toc.MAX_PIXELS,
            "generate": True,
            "max_new_tokens": video_toc.MAX_NEW_TOKENS,
        }

    def stored(self, *names: str) -> dict[str, Any]:
        """These settings, or all, for a record. Newer ones are left out at their default."""
        return {
            name: value
            for name, value in asdict(self).items()
            if (name in names or not names) and (name, value) not in defaults.UNRECORDED.items()
        }

    def choosing(self, sampling: str | None = None, **others: Any) -> "Settings":
        """These settings with one request's choices. What is None stays as it is."""
        given = {name: value for name, value in others.items() if value is not None}
        if given.keys() & {"frames", "fps"}:
            given = {"frames": None, "fps": None} | given
        if sampling is not None:
            given |= {"sampling": sampling, "may_search": False}
        return replace(self, **given)

    def prompt_for(self, question: Question) -> Prompt:
        if not self.prompt:
            return Prompt(video_toc.prompt(question))
        prompt = prompt_for(question, self.prompt)
        # A server is asked for text or for a label by the method's needs.
        return replace(prompt, labels=()) if self.generate and not self.endpoint else prompt
