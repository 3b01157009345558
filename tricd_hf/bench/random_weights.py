"""Models of real size with random weights, built without a download."""

import json
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers as hf
from rich.filesize import decimal
from tokenizers import Tokenizer, models, pre_tokenizers

from tricd_hf.bench import cases
from tricd_hf.errors import TriCDError

SHAPES = {path.stem: path for path in sorted(Path(__file__).with_name("shapes").glob("*.json"))}
DEFAULT_SHAPE = "qwen3-vl-8b"

_VISION_TOKENS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
_TEMPLATE = (
    "user: {% for part in messages[0].content %}{% if part.type == 'video' %}"
    "<|vision_start|><|video_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}"
    " assistant:"
)


def shape_of(model: str) -> str:
    """The bundled shape that a name such as Qwen/Qwen3-VL-8B-Instruct stands for."""
    for shape in SHAPES:
        if shape in model.lower():
            return shape
    raise TriCDError(
        f"--random-weights has no shape for {model}. Use --model {' or '.join(SHAPES)}."
    )


def random_model(shape: str, device: str, dtype: torch.dtype) -> tuple[Any, Any]:
    # One token a word or mark, which is about what a real tokenizer gives. The questions' words
    # must be told apart, or the questions would share more work than real ones do.
    split = pre_tokenizers.Whitespace()
    texts = ["? A B C D yes no", *cases.QUESTIONS, cases.CHOICE, *cases.OPTIONS, cases.SENTENCE]
    known = dict.fromkeys(word for word, _ in split.pre_tokenize_str(" ".join(texts)))
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(known)}, unk_token="?"))
    words.pre_tokenizer = split
    words.add_special_tokens(["<|end|>", *_VISION_TOKENS.values()])
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words,
        eos_token="<|end|>",
        pad_token="<|end|>",
        model_input_names=["input_ids", "attention_mask"],
    )
    processor = hf.Qwen3VLProcessor(
        image_processor=hf.Qwen2VLImageProcessor(patch_size=16),
        tokenizer=tokenizer,
        video_processor=hf.Qwen3VLVideoProcessor(
            size={"shortest_edge": 4096, "longest_edge": 25_165_824}, cap_pixels_per_frame=False
        ),
        chat_template=_TEMPLATE,
    )
    ids = {name: tokenizer.convert_tokens_to_ids(token) for name, token in _VISION_TOKENS.items()}
    config = hf.AutoConfig.for_model(**json.loads(SHAPES[shape].read_bytes()), **ids)
    model = _build(config, "meta", dtype)
    if device != "meta":
        _require_memory(shape, model.get_memory_footprint(), torch.device(device))
        model = _build(config, device, dtype)
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    return model.eval(), processor


def _build(config: Any, device: str, dtype: torch.dtype) -> Any:
    with torch.device(device):
        return hf.AutoModelForImageTextToText.from_config(config, dtype=dtype)


def _require_memory(shape: str, needed: int, device: torch.device) -> None:
    """The system would end the process without a word."""
    is_gpu = device.type == "cuda"
    free = torch.cuda.mem_get_info(device)[0] if is_gpu else psutil.virtual_memory().available
    if needed > free:
        raise TriCDError(
            f"The weights of {shape} take {decimal(needed)}, and {device} has {decimal(free)} "
            "free. Use a smaller --model, such as qwen3-vl-2b, or --dtype bfloat16."
        )


def random_dino(device: str) -> Any:
    """The shape of the default saliency model."""
    config = hf.Dinov2WithRegistersConfig(
        hidden_size=384, num_hidden_layers=12, num_attention_heads=6, patch_size=14
    )
    with torch.device(device):
        return hf.AutoModel.from_config(config).eval()
