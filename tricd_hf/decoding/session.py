"""Many prompts about one video. All that comes before the question is computed once."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from cachetools import LRUCache
from torch import Tensor

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.hooks import last_hidden_states
from tricd_hf.decoding import refusals
from tricd_hf.decoding.batch import clips_of, question_start
from tricd_hf.decoding.branch import Branch, Tokens
from tricd_hf.decoding.chat import Chat
from tricd_hf.decoding.encoded import EncodedVideo
from tricd_hf.decoding.opening import opening_of
from tricd_hf.decoding.tree import TokenTree
from tricd_hf.decoding.views import Original, View
from tricd_hf.errors import TriCDError
from tricd_hf.video.reading import Video

KEPT_VIEWS = 12
KEPT_TOKENS = 32_768  # in the kept prefixes together, though three are always kept
TREE_TOKENS = 2_048  # of questions in one pass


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
    def suffix(self) -> list[int]:
        return self.ids[self.question_start :].tolist() + self.label_start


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
        self._label_tokens: dict[tuple[str, ...], tuple[list[int], list[int]]] = {}

    def prompt(self, text: str, labels: Sequence[str] = ()) -> Prompt:
        """`labels` are the replies to choose from in one step, such as "Yes" and "No"."""
        tokens = Tokens.of(self.family, self.chat.inputs(text, at_once=bool(labels)))
        self._check_length(tokens.ids.shape[1])
        types = None if tokens.types is None else tokens.types[0]
        start = question_start(self.family, tokens.ids[0], types) if self.video else 1
        if not labels:
            return Prompt(tokens, start)
        if (key := tuple(labels)) not in self._label_tokens:
            self._label_tokens[key] = self.chat.label_tokens(labels)
        return Prompt(tokens, start, *self._label_tokens[key])

    def read(self, prompts: Sequence[Prompt], view: View) -> list[Reading]:
        """The label logits of each prompt under `view`; for the original, the hidden states too."""
        readings: dict[int, Reading] = {}
        for numbers in _same_prefix(prompts):
            prefix, shared = self._prefix(prompts[numbers[0]], view)
            longest = max(len(prompts[number].suffix) for number in numbers)
            at_once = max(TREE_TOKENS // longest, 1) if prefix.takes_trees else 1
            for first in range(0, len(numbers), at_once):
                group = numbers[first : first + at_once]
                tree = TokenTree([prompts[number].suffix for number in group])
                with last_hidden_states(self.family.model) as states:
                    logits = prefix.peek(tree)
                if not logits.amax(-1).isfinite().all():
                    raise refusals.overflow()
                for number, path, row in zip(group, tree.paths, logits, strict=True):
                    prompt = prompts[number]
                    own = path[: len(path) - len(prompt.label_start)]
                    hidden = None if shared is None else (shared, states()[0, own])
                    readings[number] = Reading(row[prompt.label_ids].cpu(), hidden)
        return [readings[number] for number in range(len(prompts))]

    def run(self, prompt: Prompt, view: View) -> tuple[Branch, Tensor | None]:
        """A branch that has taken the whole prompt; for the original, its hidden states too."""
        prefix, shared = self._prefix(prompt, view)
        branch = prefix.select(torch.zeros(1, dtype=torch.long))
        with last_hidden_states(self.family.model) as states:
            branch.advance(torch.tensor([prompt.suffix]))
        return branch, None if shared is None else torch.cat([shared, states()[0]])

    def _prefix(self, prompt: Prompt, view: View) -> tuple[Branch, Tensor | None]:
        key = (view, prompt.prefix)
        if key not in self._prefixes:
            features = {self.family.modality: self._visible(view)} if self.video else {}
            tokens = prompt.tokens.part([0], prompt.question_start)
            is_original, opening = view == Original(), None
            if not is_original:
                original, _ = self._prefix(prompt, Original())
                opening = opening_of(
                    self.family, tokens.ids, tokens.types, features, original.cache
                )
            with last_hidden_states(self.family.model) as states:
                branch = Branch.start(self.family, tokens, features, opening)
            # With several position axes, the text does not go on from the last video token.
            branch.next_position = prompt.tokens.positions[..., prompt.question_start, None]
            self._prefixes[key] = (branch, states()[0] if is_original else None)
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


def _same_prefix(prompts: Sequence[Prompt]) -> list[list[int]]:
    """The prompts' numbers in groups. There is one, unless a template puts text first."""
    groups = defaultdict(list)
    for number, prompt in enumerate(prompts):
        groups[prompt.prefix].append(number)
    return list(groups.values())
