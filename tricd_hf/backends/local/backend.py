"""A local model with one video in front of it. All before the question is computed once a view."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from os.path import commonprefix
from typing import Any, Protocol, Self

import torch
from cachetools import LRUCache
from torch import Tensor

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.hooks import last_hidden_states
from tricd_hf.backends.backend import Request, Score
from tricd_hf.backends.local import reasoning, refusals, rounding
from tricd_hf.backends.local.branch import TREE_TOKENS, Branch, Fork
from tricd_hf.backends.local.cache import tensors_of, text_prefix
from tricd_hf.backends.local.chat import Chat
from tricd_hf.backends.local.inputs import clips_of
from tricd_hf.backends.local.tokens import Tokens
from tricd_hf.errors import TriCDError
from tricd_hf.methods.encoded import EncodedVideo
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver, PromptStates
from tricd_hf.methods.variant import Variant
from tricd_hf.methods.views import Original, View
from tricd_hf.video.reading import Video

KEPT_VIEWS = 12
KEPT_SCORES = 256
KEPT_TOKENS = 32_768  # in one video's prefixes together, though three are always kept


class Tokeniser(Protocol):
    """Turns prompts about one video into tokens."""

    def tokens(self, prompt: Prompt, with_video: bool) -> Tokens: ...

    def reply_tokens(self, replies: Sequence[str], with_video: bool) -> list[list[int]]:
        """The tokens of each text at the start of a reply."""


@dataclass(frozen=True)
class Prefix:
    """The model's state at the end of the video."""

    branch: Branch
    hidden: Tensor | None = None  # [length, width], of the original video only


@dataclass(frozen=True)
class _Split:
    """A prompt's tokens under a view, and where its prefix ends."""

    view: View | None
    tokens: Tokens
    end: int

    @property
    def key(self) -> tuple[View | None, tuple[int, ...]]:
        # Timestamps and a system prompt are text, so equal views can have different prefixes.
        return self.view, tuple(self.tokens.ids[0, : self.end].tolist())

    @property
    def suffix(self) -> list[int]:
        return self.tokens.ids[0, self.end :].tolist()


class LocalBackend:
    """Runs any variant of any prompt about one video, or about none.

    Args:
        family: The model and its processor.
        tokeniser: Makes the tokens of each prompt.
        video: None where there is no video, as for the `blind` control.
        media: The prompt's features by modality, if images stand beside the video.
        shared: Where to keep the prefixes of views that show nothing of this video.
    """

    def __init__(
        self,
        family: Family,
        tokeniser: Tokeniser,
        video: EncodedVideo | None,
        media: Mapping[str, Tensor] | None = None,
        shared: LRUCache[Any, Prefix] | None = None,
    ) -> None:
        self.family = family
        self.tokeniser = tokeniser
        self.video = video
        self._media = media or {}
        kept = min(max(KEPT_TOKENS // video.clip.size, 3), KEPT_VIEWS) if video else KEPT_VIEWS
        self._features: LRUCache[View, Tensor] = LRUCache(KEPT_VIEWS)
        self._prefixes: LRUCache[Any, Prefix] = LRUCache(kept)
        self._shared = self._prefixes if shared is None else shared
        self._scores: LRUCache[Request, Score] = LRUCache(KEPT_SCORES)
        self._read: dict[Any, Fork] = {}

    @classmethod
    def of_video(
        cls,
        family: Family,
        video: Video | None,
        max_pixels: int | None = None,
        shared: LRUCache[Any, Prefix] | None = None,
        thinking: bool = False,
    ) -> Self:
        chat = Chat(family, video, max_pixels, thinking)
        (clip,) = [None] if video is None else clips_of(family, chat.inputs(Prompt("?")))
        encoded = EncodedVideo(family, clip) if clip else None
        return cls(family, chat, encoded, shared=shared)

    def prepare(self, resolvers: Iterable[MethodResolver]) -> None:
        """Keep the vision tower's output from the first encoding, if some method will edit it."""
        if self.video and any(view.needs_patches for each in resolvers for view in each.views()):
            _ = self.video.patches

    def score(self, requests: Sequence[Request]) -> list[Score]:
        """The label logits of each prompt, as its variant edits it. Recent ones are remembered."""
        scores = {each: self._scores[each] for each in requests if each in self._scores}
        new = [request for request in dict.fromkeys(requests) if request not in scores]
        labels = [self._label_tokens(*request) for request in new]
        whole = self.next_logits(new, [start for start, _ in labels])
        for request, score, (start, own) in zip(new, whole, labels, strict=True):
            if request[1].view == Original():
                after = partial(self._logits_after, request, start)
                reasoning.check_labels(self.family.processor.tokenizer, score.logits, own, after)
            scores[request] = self._scores[request] = Score(score.logits[own].cpu(), score.states)
        return [scores[request] for request in requests]

    def _label_tokens(self, prompt: Prompt, variant: Variant) -> tuple[list[int], list[int]]:
        """The tokens that every label's reply starts with, and then each label's own token."""
        labels = variant.applied_to(prompt).labels
        replies = self.tokeniser.reply_tokens(labels, self._view(variant) is not None)
        shared = list(commonprefix([reply[:-1] for reply in replies]))  # noqa: RUF071
        own = [token for reply in replies for token in reply[len(shared) :][:1]]
        if len(set(own)) < len(labels):
            raise TriCDError(
                f"This tokenizer has no token of its own for each of {', '.join(labels)}. "
                "Use --generate."
            )
        return shared, own

    def _logits_after(self, request: Request, start: list[int], more: list[int]) -> Tensor:
        return self.next_logits([request], [start + more])[0].logits

    def next_logits(self, requests: Sequence[Request], begun: Sequence[list[int]]) -> list[Score]:
        """For each request, the whole vocabulary's logits after the reply's tokens in `begun`."""
        splits = [self._split(*request) for request in requests]
        groups = defaultdict(list)
        for number, split in enumerate(splits):
            groups[split.key].append(number)
        scores = {}
        for key, numbers in groups.items():
            prefix = self._prefix(splits[numbers[0]])
            texts = {number: (*splits[number].suffix, *begun[number]) for number in numbers}
            ran = {
                text: self._read[key, text][:2]
                for text in texts.values()
                if (key, text) in self._read
            }
            if new := [text for text in texts.values() if text not in ran]:
                ran |= zip(new, prefix.branch.peek(new), strict=True)
            for number, text in texts.items():
                logits, hidden = ran[text]
                refusals.check_finite(logits)
                logits = rounding.unrounded(self.family.model, logits, hidden[-1])
                scores[number] = Score(logits, _states(splits[number], prefix, hidden))
        return [scores[number] for number in range(len(requests))]

    @contextmanager
    def prefilled(self, prompts: Sequence[Prompt]) -> Iterator[None]:
        """Read several prompts in one pass, for `start` and `score` to go on from in this block."""
        before = self._read
        if len(prompts) > 1 and not before:
            self._read = self._forks(prompts)
        try:
            yield
        finally:
            self._read = before

    def _forks(self, prompts: Sequence[Prompt]) -> dict[Any, Fork]:
        """Those of `prompts` that share the first one's prefix and fit one pass."""
        splits = [self._split(prompt, Variant()) for prompt in prompts]
        key, branch = splits[0].key, self._prefix(splits[0]).branch
        texts: list[tuple[int, ...]] = []
        for prompt, split in zip(prompts, splits, strict=True) if branch.takes_trees else ():
            with suppress(reasoning.ReasonsFirstError):
                begun = self._label_tokens(prompt, Variant())[0] if prompt.labels else []
                text = (*split.suffix, *begun)
                if split.key == key and sum(map(len, [*texts, text])) <= TREE_TOKENS:
                    texts.append(text)
        forks = branch.fork(texts) if texts else []
        return {(key, text): fork for text, fork in zip(texts, forks, strict=True)}

    def start(self, prompt: Prompt, variant: Variant) -> tuple[Branch, PromptStates | None]:
        """A branch that has taken the whole prompt, and can go on to generate."""
        split = self._split(prompt, variant)
        prefix = self._prefix(split)
        if fork := self._read.get((split.key, tuple(split.suffix))):
            return fork.branch(), _states(split, prefix, fork.hidden)
        branch = prefix.branch.select(torch.zeros(1, dtype=torch.long))
        with last_hidden_states(self.family.model) as hidden:
            branch.advance(torch.tensor([split.suffix]))
        return branch, _states(split, prefix, hidden()[0])

    def features(self, view: View | None) -> dict[str, Tensor]:
        """All that goes into the prompt's placeholders under `view`, by modality."""
        video, modality = self.video, self.family.modality
        if video is None or view is None:
            return dict(self._media) if video is None else {}
        if view not in self._features:
            self._features[view] = video.visible(_checked(view, video))
        features = self._features[view]
        if (around := self._media.get(modality)) is not None:  # Images may share the modality.
            start, end = video.clip.offset, video.clip.offset + video.clip.size
            features = torch.cat([around[:, :start], features, around[:, end:]], dim=1)
        return {**self._media, modality: features}

    def adopt_prefix(self, prompt: Prompt, cache: Any) -> None:
        """Take the original's prefix from a pass that has run already, instead of running it."""
        split = self._split(prompt, Variant())
        position = split.tokens.positions[..., split.end, None]
        branch = Branch(self.family, cache, None, position, logits=torch.empty(1, 0))
        self._prefixes[split.key] = Prefix(branch)

    def drop_prefixes(self) -> None:
        self._prefixes.clear()

    def prompt_tokens(self, prompt: Prompt) -> int:
        return self.tokeniser.tokens(prompt, self.video is not None).ids.shape[1]

    @property
    def nbytes(self) -> int:
        """The memory that the frames, features and prefixes of this video hold."""
        held = [*self._features.values(), *(self.video.tensors() if self.video else ())]
        held += [each.states.hidden_parts[1] for each in self._scores.values() if each.states]
        for prefix in self._prefixes.values():
            held += [*tensors_of(prefix.branch.cache), prefix.hidden]
        return sum({id(each): _size(each) for each in held if each is not None}.values())

    def _view(self, variant: Variant) -> View | None:
        return variant.view if self.video else None

    def _split(self, prompt: Prompt, variant: Variant) -> _Split:
        view = self._view(variant)
        tokens = self.tokeniser.tokens(variant.applied_to(prompt), view is not None)
        return _Split(view, tokens, 1 if view is None else tokens.vision_span(self.family)[1])

    def _prefix(self, split: _Split) -> Prefix:
        view, ids = key = split.key
        kept: Any = self._prefixes
        if self.video and view and not view.sees_content and self.video.clip.kept is None:
            kept, key = self._shared, (view, (*ids, *self.video.clip.pixels.shape))
        if key not in kept:
            tokens, features = split.tokens.part([0], end=split.end), self.features(view)
            cache = None
            if view is not None and (original := self._prefixes.get((Original(), ids))):
                cache = original.branch.cache
                cache = text_prefix(self.family, tokens.ids, tokens.types, features, cache)
            with last_hidden_states(self.family.model) as hidden:
                branch = Branch.start(self.family, tokens, features, cache)
            # With several position axes, the text does not go on from the last video token.
            branch.next_position = split.tokens.positions[..., split.end, None]
            kept[key] = Prefix(branch, hidden()[0] if view in (Original(), None) else None)
        return kept[key]


def _states(split: _Split, prefix: Prefix, hidden: Tensor) -> PromptStates | None:
    if prefix.hidden is None:
        return None
    own = hidden[: split.tokens.ids.shape[1] - split.end]
    return PromptStates(split.tokens.ids[0], split.end, (prefix.hidden, own))


def _checked(view: View, video: EncodedVideo) -> Tensor:
    """The view's features. A fault in them would otherwise surface deep inside the model."""
    if view == Original():
        return video.features
    features, name = view.features(video), type(view).__name__
    if not isinstance(features, Tensor) or features.shape != video.features.shape:
        given = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise TriCDError(
            f"The view {name} gave {given}. It must give a tensor shaped like `video.features`, "
            f"{list(video.features.shape)}."
        )
    features = features.to(video.features)
    if not features.isfinite().all():
        if not video.features.isfinite().all():
            raise refusals.overflow()
        raise TriCDError(f"The view {name} gave features with NaN or infinity in {features.dtype}.")
    return features


def _size(values: Any) -> int:
    # A cache layer shows only the filled start of a larger tensor.
    return values.untyped_storage().nbytes() if isinstance(values, Tensor) else values.nbytes
