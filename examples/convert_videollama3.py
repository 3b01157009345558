"""Convert DAMO-NLP-SG's VideoLLaMA3 into a checkpoint that needs no remote code."""

from transformers import AutoConfig, AutoProcessor, VideoLlama3ForConditionalGeneration

native, out = "lkhl/VideoLLaMA3-7B-Image-HF", "VideoLLaMA3-7B-native"
model, report = VideoLlama3ForConditionalGeneration.from_pretrained(
    "DAMO-NLP-SG/VideoLLaMA3-7B",
    config=AutoConfig.from_pretrained(native),
    key_mapping={
        r"^model\.vision_encoder\.": "model.vision_model.",
        r"^model\.mm_projector\.": "model.projector.",
        r"^model\.(embed_tokens|layers|norm)\.": r"model.language_model.\1.",
    },
    output_loading_info=True,
)
assert not any(report.values()), report  # every weight found its place
model.save_pretrained(out, save_original_format=False)
AutoProcessor.from_pretrained(native).save_pretrained(out)
