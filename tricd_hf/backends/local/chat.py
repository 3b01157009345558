"""From a prompt and a video to the model's inputs, through the model's own processor."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import wrapt

from tricd_hf.backbones.family import Family, Inputs
from tricd_hf.backends.local import limits, reasoning
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.errors import TriCDError
from tricd_hf.methods.prompt import Prompt
from tricd_hf.video.reading import Video


class _FirstResult(wrapt.ObjectProxy):
    """A video processor that works once, for many prompts about the same video."""

    _self_result = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self._self_result is None:
            self._self_result = self.__wrapped__(*arguments, **options)
        return copy.copy(self._self_result)


class Chat:
    """Prompts about one video, or about none. The video opens the first user turn."""

    def __init__(self, family: Family, video: Video | None, max_pixels: int | None = None) -> None:
        self._family = family
        self._video = video and family.usable(video)
        self._max_pixels = max_pixels
        self._processor = copy.copy(family.processor)
        self._processor.video_processor = _FirstResult(family.processor.video_processor)
        self._tokenizer = family.processor.tokenizer
        special = [t.content for t in self._tokenizer.added_tokens_decoder.values() if t.special]
        media = [getattr(family.processor, f"{kind}_token", None) for kind in ("image", "video")]
        self.reserved = {token for token in (*special, *media) if token and len(token) > 1}
        """The strings that would become special tokens."""
        self._before_reply: dict[bool, str] = {}

    def inputs(self, prompt: Prompt, with_video: bool = True) -> Inputs:
        """What the processor makes of `prompt`. With labels, the model is asked not to reason."""
        video = self._video if with_video else None
        at_once = bool(prompt.labels) or not prompt.thinking
        return self.process(self.render(self.messages(prompt, video is not None), at_once), video)

    def tokens(self, prompt: Prompt, with_video: bool) -> Tokens:
        tokens = Tokens.of(self._family, self.inputs(prompt, with_video))
        limits.check_length(self._family, tokens.ids.shape[1])
        return tokens

    def reply_tokens(self, replies: Sequence[str], with_video: bool) -> list[list[int]]:
        """The tokens of each text at the start of a reply."""
        if with_video not in self._before_reply:
            self._before_reply[with_video] = self.render(self.messages(Prompt("?"), with_video))
        return self.tokens_after(self._before_reply[with_video], replies)

    def tokens_after(self, prompt: str, replies: Sequence[str]) -> list[list[int]]:
        if reasoning.opening_at_end(prompt):
            raise reasoning.ReasonsFirstError
        # "Assistant:" is followed by " Yes", and "assistant\n" by "Yes".
        gap = "" if prompt[-1].isspace() or prompt.endswith(tuple('>(["*')) else " "
        start = len(self.encode(prompt))
        return [self.encode(prompt + gap + self.escaped(reply))[start:] for reply in replies]

    def messages(self, prompt: Prompt, with_video: bool) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = [
            {"role": role, "content": [{"type": "text", "text": self.escaped(text)}]}
            for role, text in (*prompt.history, ("user", prompt.question))
        ]
        if with_video:
            first = next(message for message in messages if message["role"] == "user")
            first["content"].insert(0, {"type": "video"})
        return messages

    def escaped(self, text: str) -> str:
        """A zero-width space keeps "<video>" and the like in a user's text mere text."""
        for token in self.reserved:
            text = text.replace(token, f"{token[0]}\u200b{token[1:]}")
        return text

    def render(self, messages: Sequence[Mapping[str, Any]], at_once: bool = True) -> str:
        """The chat template's text, up to the opening of the model's turn.

        Args:
            at_once: Ask the model not to reason first, where its template has a way to.
        """
        can_choose = "enable_thinking" in str(self._processor.chat_template)
        options = {"enable_thinking": not at_once} if can_choose else {}
        try:
            return self._processor.apply_chat_template(
                messages, add_generation_prompt=True, **options
            )
        except jinja2.TemplateError as error:
            raise TriCDError(f"The model's chat template refuses these messages: {error}") from None

    def process(self, text: str, video: Video | None = None) -> Inputs:
        media = {}
        if video is not None:
            options = self._family.video_options(video, self._max_pixels)
            media = {"videos": [[video.frames]], **options}
        start = self._tokenizer.bos_token
        add_start = not (start and text.startswith(start))
        return self._processor(
            text=[text], add_special_tokens=add_start, return_tensors="pt", **media
        )

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)
