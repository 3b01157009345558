"""Many prompts about one video. All that comes before the question is computed once."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from cachetools import LRUCache
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.hooks import calls_of
from tricd_hf.decoding.batch import clips_of, question_start
from tricd_hf.decoding.branch import Branch, Tokens
from tricd_hf.decoding.chat import Chat
from tricd_hf.decoding.encoded import EncodedVideo
from tricd_hf.decoding.views import Original, View
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video

KEPT_VIEWS = 12
KEPT_TOKENS = 32_768  # in the kept prefixes together, though three are always kept
BATCH_TOKENS = 8_192  # in the caches of one batch of questions
PADDING_TOKENS = 24  # about what a further pass costs


@dataclass(frozen=True)
class Prompt:
    tokens: Tokens
    question_start: int
    label_start: list[int] = field(default_factory=list)
    """Tokens that come before the label, where all labels start alike."""
    label_ids: list[int] = field(default_factory=list)

    @property
    def ids(self) -> Tensor:
        return self.tokens.ids[0]

    @property
    def prefix(self) -> tuple[int, ...]:
        return tuple(self.ids[: self.question_start].tolist())

    @property
    def suffix(self) -> Tensor:
        return torch.cat([self.ids[self.question_start :], self.ids.new_tensor(self.label_start)])


@dataclass(frozen=True)
class Reading:
    """What one branch makes of one prompt."""

    logits: Tensor  # of the prompt's labels
    hidden_parts: tuple[Tensor, Tensor] | None
    """The last hidden states up to the question, which prompts share, and from there on."""

    @property
    def hidden(self) -> Tensor | None:
        return torch.cat(self.hidden_parts) if self.hidden_parts else None


class Session:
    """Without a video, it serves the `blind` control."""

    def __init__(self, family: Family, video: Video | None, max_pixels: int | None = None) -> None:
        self.family = family
        self.chat = Chat(family, video, max_pixels)
        self.video: EncodedVideo | None = None
        kept = KEPT_VIEWS
        if video is not None:
            (clip,) = clips_of(family, self.chat.inputs("?"))
            assert clip is not None
            self.video = EncodedVideo(family, clip)
            kept = min(max(KEPT_TOKENS // clip.size, 3), KEPT_VIEWS)
        self._features: LRUCache[View, Tensor] = LRUCache(KEPT_VIEWS)
        self._prefixes: LRUCache[tuple, tuple[Branch, Tensor | None]] = LRUCache(kept)

    def prompt(self, text: str, labels: Sequence[str] = ()) -> Prompt:
        """`labels` are the replies to choose from in one step, such as "Yes" and "No"."""
        tokens = Tokens.of(self.family, self.chat.inputs(text, at_once=bool(labels)))
        self._check_length(tokens.ids.shape[1])
        types = None if tokens.types is None else tokens.types[0]
        start = question_start(self.family, tokens.ids[0], types) if self.video else 1
        if not labels:
            return Prompt(tokens, start)
        return Prompt(tokens, start, *self.chat.label_tokens(labels))

    def read(self, prompts: Sequence[Prompt], view: View) -> list[Reading]:
        """The label logits of each prompt under `view`; for the original, the hidden states too."""
        readings: dict[int, Reading] = {}
        for numbers in _batches(prompts):
            batch = [prompts[number] for number in numbers]
            branch, hidden = self.run(batch, view)
            for row, (number, prompt) in enumerate(zip(numbers, batch, strict=True)):
                logits = branch.logits[row, prompt.label_ids].cpu()
                readings[number] = Reading(logits, hidden[row] if hidden else None)
        return [readings[number] for number in range(len(prompts))]

    def run(
        self, prompts: Sequence[Prompt], view: View
    ) -> tuple[Branch, list[tuple[Tensor, Tensor]]]:
        """One batch of prompts with the same prefix. Only a batch of one can be continued."""
        prefix, shared_hidden = self._prefix(prompts[0], view)
        branch = prefix.select(torch.zeros(len(prompts), dtype=torch.long))
        suffixes = [prompt.suffix for prompt in prompts]
        # Padded on the right, where no real token attends to it.
        padded = pad_sequence(suffixes, batch_first=True, padding_value=int(suffixes[0][-1]))
        with calls_of(self.family.model.get_decoder()) as calls:
            branch.advance(padded, [len(suffix) for suffix in suffixes])
        if shared_hidden is None:
            return branch, []
        hidden = calls[0][1][0]
        return branch, [
            (shared_hidden, states[: len(prompt.ids) - prompt.question_start])
            for states, prompt in zip(hidden, prompts, strict=True)
        ]

    def _prefix(self, prompt: Prompt, view: View) -> tuple[Branch, Tensor | None]:
        key = (view, prompt.prefix)
        if key not in self._prefixes:
            features = {self.family.modality: self._visible(view)} if self.video else {}
            tokens = prompt.tokens.part([0], prompt.question_start)
            with calls_of(self.family.model.get_decoder()) as calls:
                branch = Branch.start(self.family, tokens, features)
            # With several position axes, the text does not go on from the last video token.
            branch.next_position = prompt.tokens.positions[..., prompt.question_start, None]
            self._prefixes[key] = (branch, calls[0][1][0][0] if view == Original() else None)
        return self._prefixes[key]

    def _visible(self, view: View) -> Tensor:
        assert self.video is not None
        if view not in self._features:
            self._features[view] = self.video.visible(view.features(self.video))
        return self._features[view]

    def _check_length(self, length: int) -> None:
        limit = getattr(self.family.model.config.get_text_config(), "max_position_embeddings", None)
        if limit and length > limit:
            raise TriCDError(
                f"The prompt has {length:,} tokens, and this model takes {limit:,}. "
                "Use fewer frames (--frames, --fps) or smaller ones (--max-pixels)."
            )


def fingerprint(video: Video) -> str:
    """Equal for videos that give a model the same input."""
    digest = hashlib.sha256(video.frames.tobytes())
    digest.update(repr((video.frames.shape, video.timestamps, video.duration, video.fps)).encode())
    return digest.hexdigest()


def _batches(prompts: Sequence[Prompt]) -> Iterator[list[int]]:
    """The prompts' numbers, in groups of the same prefix and about the same length."""
    prefixes = [prompt.prefix for prompt in prompts]
    lengths = [len(prompt.ids) for prompt in prompts]
    batch: list[int] = []
    for number in sorted(range(len(prompts)), key=lambda n: (prefixes[n], lengths[n])):
        if batch and (
            prefixes[number] != prefixes[batch[0]]
            or (lengths[number] - lengths[batch[-1]]) * len(batch) > PADDING_TOKENS
            or lengths[number] * (len(batch) + 1) > BATCH_TOKENS
        ):
            yield batch
            batch = []
        batch.append(number)
    if batch:
        yield batch
