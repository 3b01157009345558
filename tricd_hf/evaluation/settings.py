"""All that decides what a model is shown in a run, and how it replies."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tricd_hf import defaults
from tricd_hf.data.benchmarks import protocol as video_toc
from tricd_hf.data.question import Question
from tricd_hf.decoding.prompts import DEFAULT_TEMPLATE, check_template, prompt_text
from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.video.reading import Video, read_video, video_length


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

    def __post_init__(self) -> None:
        if self.frames is not None and self.fps is not None:
            raise TriCDError("Give --frames or --fps, not both.")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise TriCDError(f"--fps must be a number above 0, not {self.fps}.")
        for name, value in self._defaults().items():
            if not getattr(self, name):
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
        if self.prompt or self.fps:
            raise TriCDError(
                f"The protocol {self.protocol} has its own prompt and frame rate. "
                "Leave out --prompt, --fps and --preset."
            )
        return {
            "frames": video_toc.FRAME_CAP,
            "max_pixels": video_toc.MAX_PIXELS,
            "generate": True,
            "max_new_tokens": video_toc.MAX_NEW_TOKENS,
        }

    def text(self, question: Question) -> str:
        return prompt_text(question, self.prompt) if self.prompt else video_toc.prompt(question)

    def read_video(self, question: Question) -> Video:
        if question.video is None:
            raise MissingFileError(f"The video {question.video_id} is missing.")
        start, end, frames = question.start, question.end, self.frames
        if self.protocol and frames:
            seconds, available = video_length(question.video)
            part = min(end or seconds, seconds) - (start or 0)
            frames = video_toc.frame_count(part, available, frames)
        video = read_video(
            question.video, frames, fps=self.fps, start=start, end=end, max_pixels=self.max_pixels
        )
        if not (self.protocol and self.max_pixels):
            return video
        height, width = video.frames.shape[1:3]
        height, width = video_toc.frame_size(height, width, self.max_pixels)
        sized = [
            cv2.resize(f, (width, height), interpolation=cv2.INTER_CUBIC) for f in video.frames
        ]
        return replace(video, frames=np.stack(sized))
