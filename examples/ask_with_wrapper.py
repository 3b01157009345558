"""Several questions about one video, which is encoded only once.

python examples/ask_with_wrapper.py [VIDEO [MODEL]]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tricd_hf import TriCD, read_video
from tricd_hf.data.probes import demo_clip

name = sys.argv[2] if sys.argv[2:] else "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
with TemporaryDirectory() as folder:
    path = sys.argv[1] if sys.argv[1:] else demo_clip(Path(folder, "clip.mp4")).video
    video = read_video(path, num_frames=4)

wrapped = TriCD.from_pretrained(name)

questions = ["What happens in this video?", "Which colours do you see?"]
answers = wrapped.ask(video, questions, max_new_tokens=32)
for question, answer in zip(questions, answers, strict=True):
    print(question, answer.text)

options = ["a drawing or an animation", "filmed with a camera"]
answer = wrapped.ask(video, "What kind of video is this?", options=options)
for option, probability in zip(options, answer.probabilities.values(), strict=True):
    print(f"{probability:4.0%} {option}")
