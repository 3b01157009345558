"""TriCD inside your own `generate` call.

python examples/generate_with_processor.py [VIDEO [MODEL]]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from transformers import AutoModelForImageTextToText, AutoProcessor

from tricd_hf import TriCDProcessor, read_video
from tricd_hf.data.probes import demo_clip

name = sys.argv[2] if sys.argv[2:] else "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
with TemporaryDirectory() as folder:
    path = sys.argv[1] if sys.argv[1:] else demo_clip(Path(folder, "clip.mp4")).video
    video = read_video(path, num_frames=4)

processor = AutoProcessor.from_pretrained(name)
model = AutoModelForImageTextToText.from_pretrained(name, device_map="auto")

content = [{"type": "video"}, {"type": "text", "text": "What happens in this video?"}]
inputs = processor(
    text=processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    ),
    videos=[video.frames],
    video_metadata=[video.metadata],
    do_sample_frames=False,
    return_tensors="pt",
).to(model.device)

with TriCDProcessor(model, processor, inputs) as tricd:
    output = model.generate(**inputs, logits_processor=tricd, max_new_tokens=32, do_sample=False)

print(processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip())
(trace,) = tricd.trace
print(f"Tools: {', '.join(trace.tools) or 'none'}. Steps changed by TriCD: {trace.changed_steps}")
