"""A tiny model with clips and prompts for it, and the two ways to generate with TriCD."""

import re
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from tests.tiny_models import FAMILIES, frame_size, tiny_dino, tiny_model
from tricd_hf import TriCD, TriCDProcessor, Video
from tricd_hf.backbones.registry import family_of

STEPS = 8
DINO = tiny_dino()
UNLIKE = ("smolvlm", "qwen3_vl", "qwen3_5")  # frames as images; deepstack; a recurrent cache
WHOLE_PASSES = ("molmo2", "qwen3_5")  # no shared opening: two-way attention; a recurrent cache
VARIANTS = ("qwen3_vl_moe", "qwen3_5_moe", "glm4v_moe", "glm46v")  # of other families' code

every_model_type = pytest.mark.parametrize("name", FAMILIES)
every_family = pytest.mark.parametrize("name", [name for name in FAMILIES if name not in VARIANTS])
unlike_families = pytest.mark.parametrize("name", UNLIKE)
both_routes = pytest.mark.parametrize("route", ["processor", "wrapper"])


@dataclass(frozen=True, eq=False)
class Prompt:
    frames: np.ndarray | None
    question: str = "What moves?"
    image: np.ndarray | None = None
    later_turns: list = field(default_factory=list)
    opening: str = ""
    for_label: bool = False  # Thinking is off, and a space follows "Assistant:".

    @property
    def messages(self):
        media = [("image", self.image), ("video", self.frames)]
        content = [{"type": kind, kind: value} for kind, value in media if value is not None]
        turns = [("user", [*content, {"type": "text", "text": self.question}])]
        turns += [(role, [{"type": "text", "text": text}]) for role, text in self.later_turns]
        return [{"role": role, "content": parts} for role, parts in turns]


def as_video(frames):
    count = len(frames)
    return Video(frames, tuple(map(float, range(count))), count, 2.0, 2 * count)


def drifting(size, seed=0, count=4, still_corner=True):
    """A texture that drifts and changes colour. VideoLLaMA3 drops the corner that stays still."""
    height, width = size
    rng = np.random.default_rng(seed)
    texture = cv2.resize(rng.uniform(0, 200, (6, 8, 3)), (width, height))
    frames = [np.roll(texture, 2 * n, axis=1) + rng.uniform(0, 55, 3) for n in range(count)]
    frames = np.stack(frames).astype(np.uint8)
    if still_corner:
        frames[:, : height // 2, : width // 3] = frames[0, : height // 2, : width // 3]
    return frames


@dataclass(eq=False)
class Rig:
    name: str
    model: object
    processor: object
    size: tuple[int, int]
    dino: object = DINO

    @classmethod
    def new(cls, name):
        family = family_of(*tiny_model(name))  # It mends InternVL's processor.
        return cls(name, family.model, family.processor, frame_size(name))

    def prompt(self, seed=0, question="What moves?", count=4, still_corner=True, **more):
        return Prompt(drifting(self.size, seed, count, still_corner), question, **more)

    def text(self, prompt):
        can_skip = prompt.for_label and "enable_thinking" in self.processor.chat_template
        options = {"enable_thinking": False} if can_skip else {}
        text = self.processor.apply_chat_template(
            prompt.messages, add_generation_prompt=True, **options
        )
        return prompt.opening + text + (" " if prompt.for_label and text.endswith(":") else "")

    def inputs(self, *prompts, reply_start=""):
        return copy(self._processed(prompts, reply_start))

    def templated(self, prompt, *opening):
        """The inputs as the chat template makes them in one call, after the `opening` messages."""
        options = {"video_metadata": [as_video(prompt.frames).metadata], "do_sample_frames": False}
        return self.processor.apply_chat_template(
            [*opening, *prompt.messages],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )

    @lru_cache(8)  # noqa: B019
    def _processed(self, prompts, reply_start):
        media = {}
        if videos := [prompt.frames for prompt in prompts if prompt.frames is not None]:
            metadata = [as_video(frames).metadata for frames in videos]
            media = {"videos": videos, "video_metadata": metadata, "do_sample_frames": False}
        if images := [[prompt.image] for prompt in prompts if prompt.image is not None]:
            media["images"] = images
        texts = [self.text(prompt) + reply_start for prompt in prompts]
        return self.processor(text=texts, padding=True, return_tensors="pt", **media)

    def tricd(self, inputs, **settings):
        return TriCDProcessor(self.model, self.processor, inputs, **self._settings(settings))

    def wrapped(self, **settings):
        return TriCD(self.model, self.processor, **self._settings(settings))

    def _settings(self, settings):
        return {"saliency_model": self.dino, "policy": None, **settings}

    def run(self, route, inputs, settings=None, **options):
        """Generate by the route "processor", "wrapper" or "plain"."""
        options = {
            "max_new_tokens": STEPS, "output_scores": True, "return_dict_in_generate": True,
            **inputs, **options,
        }  # fmt: skip
        trace = None
        if route == "plain":
            output = self.model.generate(**options)
        elif route == "wrapper":
            wrapped = self.wrapped(**settings or {})
            output, trace = wrapped.generate(**options), wrapped.trace
        else:
            with self.tricd(inputs, **settings or {}) as tricd:
                processors = [tricd, *options.pop("logits_processor", ())]
                output = self.model.generate(**options, logits_processor=processors)
                trace = tricd.trace
        tokens = output.sequences[:, inputs["input_ids"].shape[1] :]
        return Result(tokens.cpu(), torch.stack(output.scores, dim=1).cpu(), trace, output)


@dataclass
class Result:
    tokens: torch.Tensor  # [rows, steps]
    scores: torch.Tensor  # [rows, steps, vocabulary]
    trace: list | None
    output: object


rig_of = cache(Rig.new)
"""Shared between tests, so not to be changed."""


def assert_same_scores(scores, expected, tolerance=1e-4):
    """Equal up to a constant for each row, with the same tokens ruled out."""
    torch.testing.assert_close(
        scores.log_softmax(-1), expected.log_softmax(-1), atol=tolerance, rtol=0
    )


def assert_same_result(result, expected):
    assert torch.equal(result.tokens, expected.tokens)
    assert_same_scores(result.scores, expected.scores)


@contextmanager
def counting(module):
    """The shape of the first tensor in each call of `module`."""
    shapes = []

    def count(module, arguments, keywords):
        values = (*arguments, keywords.get("input_ids"), *keywords.values())
        shapes.append(tuple(next(v for v in values if isinstance(v, torch.Tensor)).shape))

    with module.register_forward_pre_hook(count, with_kwargs=True):
        yield shapes


def code_in(page, containing):
    """A Python block of a page in docs/."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    return next(block for block in blocks if containing in block)


def tower_of(model):
    names = ("visual", "vision_model", "vision_tower")
    return next(getattr(model.model, name) for name in names if hasattr(model.model, name))
