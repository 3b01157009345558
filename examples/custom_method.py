"""A tool and a method of your own, in a script or as a plugin.

python examples/custom_method.py [VIDEO [MODEL]]
tricd eval probes --plugin examples/custom_method.py --method against-dark --out runs/dark
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tricd_hf import Method, Tool, TriCD, read_video, register_method, register_tool
from tricd_hf.data.probes import demo_clip


@register_tool
@dataclass(frozen=True)
class Darken(Tool):
    name = "darken"
    description = "This spatial perturbation, specifically dimming the light, which hides detail."
    share: float = 0.1

    def __call__(self, frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (frames * self.share).astype(np.uint8)


register_method(
    Method(
        "against-dark",
        alpha_positive=0,
        alpha_negative=1,
        tools=["darken"],
        plausibility=0.1,
        pinned=("alpha_positive", "alpha_negative", "tools", "plausibility"),
    )
)

if __name__ == "__main__":
    name = sys.argv[2] if sys.argv[2:] else "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    with TemporaryDirectory() as folder:
        path = sys.argv[1] if sys.argv[1:] else demo_clip(Path(folder, "clip.mp4")).video
        video = read_video(path, num_frames=4)

    plain = TriCD.from_pretrained(name, method="plain")
    for wrapped in (plain, TriCD(plain.model, plain.processor, method="against-dark")):
        answer = wrapped.ask(video, "What happens in this video?", max_new_tokens=32)
        print(f"{answer.method.name}: {answer.text}")
