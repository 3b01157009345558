"""A local model with one video in front of it. All before the question is computed once a view."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from os.path import commonprefix
from typing import Any, Self

import torch
from cachetools import LRUCache
from torch import Tensor

from tricd_hf.backbones.family import Family
from tricd_hf.backbones.hooks import last_hidden_states
from tricd_hf.backends.backend import Request, Score
from tricd_hf.backends.local import precision, reasoning
from tricd_hf.backends.local.branch import TREE_TOKENS, Branch, Fork
from tricd_hf.backends.local.cache import tensors_of, text_prefix
from tricd_hf.backends.local.chat import Chat
from tricd_hf.backends.local.inputs import clips_of
from tricd_hf.backends.local.rewriting import Rewriter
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


@dataclass(frozen=True)
class Prefix:
    """The model's state at the end of the video."""

    branch: Branch
    hidden: Tensor | None = None  # [length, width], of the original video only


@dataclass(frozen=True)
class _Split:
    """A prompt's tokens under a view: those up to the end of the video, and the rest."""

    view: View | None
    prefix: tuple[int, ...]  # Timestamps and a system prompt are text, so it varies within a view.
    suffix: tuple[int, ...]  # It may end with the first tokens of the reply.
    tokens: Tokens = field(compare=False)

    @property
    def key(self) -> tuple[View | None, tuple[int, ...]]:
        return self.view, self.prefix

    @property
    def next_position(self) -> Tensor:
        """The suffix's first. With several axes, it does not follow the last video token's."""
        return self.tokens.positions[..., len(self.prefix), None]


@dataclass(eq=False)
class LocalBackend:
    """Runs any variant of any prompt about one video, or about none.

    Args:
        family: The model and its processor.
        tokeniser: Makes the tokens of each prompt.
        video: None where there is no video, as for the `blind` control.
        media: The prompt's features by modality, if images stand beside the video.
        shared: Where to keep the prefixes of views that show nothing of this video.
    """

    family: Family
    tokeniser: Chat | Rewriter
    video: EncodedVideo | None
    media: Mapping[str, Tensor] = field(default_factory=dict)
    shared: LRUCache[Any, Prefix] | None = None

    def __post_init__(self) -> None:
        video = self.video
        kept = min(max(KEPT_TOKENS // video.clip.size, 3), KEPT_VIEWS) if video else KEPT_VIEWS
        self._features: LRUCache[View, Tensor] = LRUCache(KEPT_VIEWS)
        self._prefixes: LRUCache[Any, Prefix] = LRUCache(kept)
        self._shared = self._prefixes if self.shared is None else self.shared
        self._scores: LRUCache[Request, Score] = LRUCache(KEPT_SCORES)
        self._read: dict[_Split, Fork] = {}
        self._adopted: dict[_Split, Score] = {}

    @classmethod
    def of_video(
        cls,
        family: Family,
        video: Video | None,
        max_pixels: int | None = None,
        shared: LRUCache[Any, Prefix] | None = None,
    ) -> Self:
        chat = Chat(family, video, max_pixels)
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
        splits = [self._split(*each, start) for each, (start, _) in zip(new, labels, strict=True)]
        for request, score, (start, own) in zip(new, self._run(splits), labels, strict=True):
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
        return self._run([self._split(*request, start + more)])[0].logits

    def _run(self, splits: Sequence[_Split]) -> list[Score]:
        """The whole vocabulary's logits after each split. Those with one prefix share a pass."""
        groups, scores = defaultdict(list), dict(self._adopted)
        for split in (split for split in splits if split not in self._adopted):
            groups[split.key].append(split)
        for group in groups.values():
            prefix = self._prefix(group[0])
            ran = {split: self._read[split][:2] for split in group if split in self._read}
            if new := [split for split in group if split not in ran]:
                ran |= zip(new, prefix.branch.peek([split.suffix for split in new]), strict=True)
            for split, (logits, hidden) in ran.items():
                precision.check_finite(logits)
                logits = precision.unrounded(self.family.model, logits, hidden[-1])
                scores[split] = Score(logits, _states(split, prefix, hidden))
        return [scores[split] for split in splits]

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

    def _forks(self, prompts: Sequence[Prompt]) -> dict[_Split, Fork]:
        """Those of `prompts` that share the first one's prefix and fit one pass."""
        first = self._split(prompts[0], Variant())
        branch, splits, room = self._prefix(first).branch, [], TREE_TOKENS
        for prompt in prompts if branch.takes_trees else ():
            with suppress(reasoning.ReasonsFirstError):
                begun = self._label_tokens(prompt, Variant())[0] if prompt.labels else []
                split = self._split(prompt, Variant(), begun)
                if split.key == first.key and len(split.suffix) <= room:
                    splits.append(split)
                    room -= len(split.suffix)
        forks = branch.fork([split.suffix for split in splits]) if splits else []
        return dict(zip(splits, forks, strict=True))

    def start(self, prompt: Prompt, variant: Variant) -> tuple[Branch, PromptStates | None]:
        """A branch that has taken the whole prompt, and can go on to generate."""
        split = self._split(prompt, variant)
        prefix = self._prefix(split)
        if fork := self._read.get(split):
            return fork.branch(), _states(split, prefix, fork.hidden)
        branch = prefix.branch.select(torch.zeros(1, dtype=torch.long))
        with last_hidden_states(self.family.model) as hidden:
            branch.advance(torch.tensor([split.suffix]))
        return branch, _states(split, prefix, hidden()[0])

    def features(self, view: View | None) -> dict[str, Tensor]:
        """All that goes into the prompt's placeholders under `view`, by modality."""
        video, modality = self.video, self.family.modality
        if video is None or view is None:
            return dict(self.media) if video is None else {}
        if view not in self._features:
            self._features[view] = video.visible(_checked(view, video))
        features = self._features[view]
        if (around := self.media.get(modality)) is not None:  # Images may share the modality.
            start, end = video.clip.offset, video.clip.offset + video.clip.size
            features = torch.cat([around[:, :start], features, around[:, end:]], dim=1)
        return {**self.media, modality: features}

    def adopt(self, prompt: Prompt, logits: Tensor, hidden: Tensor, cache: Any) -> None:
        """Take from a pass that has run already its last token's results, and any prefix."""
        split = self._split(prompt, Variant())
        self._adopted[split] = Score(precision.unrounded(self.family.model, logits.float(), hidden))
        if cache is not None:
            branch = Branch(self.family, cache, None, split.next_position, torch.empty(1, 0))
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

    def _split(self, prompt: Prompt, variant: Variant, begun: Sequence[int] = ()) -> _Split:
        view = self._view(variant)
        tokens = self.tokeniser.tokens(variant.applied_to(prompt), view is not None)
        ids = tokens.ids[0].tolist()
        end = 1 if view is None else tokens.vision_span(self.family)[1]
        return _Split(view, tuple(ids[:end]), (*ids[end:], *begun), tokens)

    def _prefix(self, split: _Split) -> Prefix:
        view, ids = key = split.key
        kept: Any = self._prefixes
        if self.video and view and not view.sees_content and self.video.clip.kept is None:
            kept, key = self._shared, (view, (*ids, *self.video.clip.pixels.shape))
        if key not in kept:
            tokens, features = split.tokens.part([0], end=len(ids)), self.features(view)
            cache = None
            if view is not None and (original := self._prefixes.get((Original(), ids))):
                cache = original.branch.cache
                cache = text_prefix(self.family, tokens.ids, tokens.types, features, cache)
            with last_hidden_states(self.family.model) as hidden:
                branch = Branch.start(self.family, tokens, features, cache)
            branch.next_position = split.next_position
            kept[key] = Prefix(branch, hidden()[0] if view in (Original(), None) else None)
        return kept[key]


def _states(split: _Split, prefix: Prefix, hidden: Tensor) -> PromptStates | None:
    if prefix.hidden is None:
        return None
    ids, end = split.tokens.ids[0], len(split.prefix)
    return PromptStates(ids, end, (prefix.hidden, hidden[: len(ids) - end]))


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
            raise TriCDError(precision.OVERFLOW)
        raise TriCDError(f"The view {name} gave features with NaN or infinity in {features.dtype}.")
    return features


def _size(values: Any) -> int:
    # A cache layer shows only the filled start of a larger tensor.
    return values.untyped_storage().nbytes() if isinstance(values, Tensor) else values.nbytes
