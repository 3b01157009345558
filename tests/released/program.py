"""A user's program, which follows the docs and changes only with an upgrade step. Also a plugin."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tricd_hf import (
    Clip,
    Family,
    Method,
    TemporalTool,
    Tool,
    TriCD,
    TriCDProcessor,
    View,
    read_video,
    register_method,
    register_tool,
)


@register_tool
@dataclass(frozen=True)
class Dim(Tool):
    name = "dim"
    draws = False
    by: int = 3

    def __call__(self, frames, rng):
        return frames // self.by


class Rotate(TemporalTool):
    name = "rotate_time"

    def order(self, count, rng):
        return np.roll(np.arange(count), 1)


@dataclass(frozen=True)
class Scaled(View):
    factor: float

    def features(self, video):
        return video.features * self.factor


@dataclass(frozen=True)
class Louder(Method):
    factor: float = 2.0

    def positive_view(self):
        return Scaled(self.factor)


class ByLength(Method):
    def for_prompt(self, ids):
        return replace(self, tools=["dim" if len(ids) % 2 else "blur"])


class ThreeBranches(Method):
    def branches(self):
        return super().branches() | {"quiet": (-0.3, Scaled(0.5))}


register_method(Louder("louder", tools=["dim"], pinned=("tools",)))
# A later release has a built-in method of this name.
register_method(Method("blank", alpha_positive=0, tools=["grayscale"]))


class Frames(Family):
    model_types = ("smolvlm",)
    modality = "image"
    pixel_key = "pixel_values"

    @property
    def tower(self):
        return self.model.model.vision_model

    def clips(self, inputs):
        return [Clip(frames, (len(frames), 4, 4)) for frames in inputs["pixel_values"]]

    def encode(self, pixels, clip):
        return self.model.model.get_image_features(pixels[None], return_dict=True)


def scores(model, processor, clip, dino):
    """Each way's scores for a few tokens, by method."""
    video = read_video(clip, 4)
    content = [{"type": "video"}, {"type": "text", "text": "What moves?"}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(
        text=text,
        videos=[[video.frames]],
        video_metadata=[video.metadata],
        do_sample_frames=False,
        return_tensors="pt",
    )
    options = {"max_new_tokens": 3, "output_scores": True, "return_dict_in_generate": True}
    cases = {
        "tools": {"tools": [Dim(by=2), Rotate()]},
        "louder": {"method": "louder"},
        "pinned": {"method": "louder", "tools": ["reverse"]},
        "by length": {"method": ByLength("by-length")},
        "three branches": {"method": ThreeBranches("three")},
        "own blank": {"method": "blank"},
    }
    found = {}
    for name, settings in cases.items():
        settings |= {"saliency_model": dino}
        with TriCDProcessor(model, processor, inputs, **settings) as tricd:
            first = model.generate(**inputs, logits_processor=tricd, **options)
        wrapped = TriCD(model, processor, **settings)
        second = wrapped.generate(**inputs, **options)
        answer = wrapped.ask(video, "Which?", options=["this", "that"])
        found[name] = {
            "processor": torch.cat(first.scores)[:, :4].flatten().tolist(),
            "wrapper": torch.cat(second.scores)[:, :4].flatten().tolist(),
            "logits": [value for logits in answer.logits.values() for value in logits],
            "text": wrapped.ask(video, "What moves?", max_new_tokens=3).text,
            "tools": [tricd.trace[0].tools, answer.tools],
        }
    return found
