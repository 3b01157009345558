"""From a user's text and a video to the model's inputs."""

import copy
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import wrapt

from tricd_hf.backbones.family import Family, Inputs
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video


class _FirstResult(wrapt.ObjectProxy):
    """A video processor that works once, for many prompts about the same video."""

    _self_result = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self._self_result is None:
            self._self_result = self.__wrapped__(*arguments, **options)
        return copy.copy(self._self_result)


class Chat:
    """Single-turn prompts about one video, or about none, through the model's own processor."""

    def __init__(self, family: Family, video: Video | None, max_pixels: int | None = None) -> None:
        self._family = family
        self._video = video and family.usable(video)
        self._max_pixels = max_pixels
        self._processor = copy.copy(family.processor)
        self._processor.video_processor = _FirstResult(family.processor.video_processor)
        self._tokenizer = family.processor.tokenizer
        special = [t.content for t in self._tokenizer.added_tokens_decoder.values() if t.special]
        media = [getattr(family.processor, f"{kind}_token", None) for kind in ("image", "video")]
        self._reserved = {token for token in (*special, *media) if token and len(token) > 1}

    def inputs(self, text: str, *, at_once: bool = False) -> Inputs:
        """With `at_once`, a model that can be asked not to reason first is asked so."""
        prompt = self._render(text, at_once)
        media = {}
        if self._video is not None:
            options = self._family.video_options(self._video, self._max_pixels)
            media = {"videos": [[self._video.frames]], **options}
        start = self._tokenizer.bos_token
        add_start = not (start and prompt.startswith(start))
        return self._processor(
            text=[prompt], add_special_tokens=add_start, return_tensors="pt", **media
        )

    def label_tokens(self, labels: Sequence[str]) -> tuple[list[int], list[int]]:
        """The tokens that every label's reply starts with, and then each label's own token."""
        prompt = self._render("?", at_once=True)
        if prompt.rstrip().endswith("<think>"):
            raise TriCDError("This model reasons before it answers. Use --generate.")
        # "Assistant:" is followed by " Yes", and "assistant\n" by "Yes".
        gap = "" if prompt[-1].isspace() or prompt.endswith(">") else " "
        start = len(self._encode(prompt))
        replies = [self._encode(prompt + gap + label)[start:] for label in labels]
        shared = list(commonprefix([reply[:-1] for reply in replies]))  # noqa: RUF071
        own = [token for reply in replies for token in reply[len(shared) :][:1]]
        if len(set(own)) < len(labels):
            raise TriCDError(
                f"This tokenizer has no token of its own for each of {', '.join(labels)}. "
                "Use --generate."
            )
        return shared, own

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _render(self, text: str, at_once: bool) -> str:
        for token in self._reserved:  # a zero-width space keeps "<video>" in a question mere text
            text = text.replace(token, f"{token[0]}\u200b{token[1:]}")
        content = [{"type": "video"}] if self._video is not None else []
        messages = [{"role": "user", "content": [*content, {"type": "text", "text": text}]}]
        can_skip = at_once and "enable_thinking" in str(self._processor.chat_template)
        options = {"enable_thinking": False} if can_skip else {}
        return self._processor.apply_chat_template(messages, add_generation_prompt=True, **options)
