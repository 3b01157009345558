"""Random-weight models of every family, with their real processors. All are built offline."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WIDTH = 32
VOCABULARY = 288
END = "<|im_end|>"
REASONING_TAGS = ["<think>", "</think>"]
TOWER = {
    "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2,
}  # fmt: skip
MERGING_TOWER = {"depth": 2, "hidden_size": 16, "intermediate_size": 32, "num_heads": 2}
TWO_AXES_AND_TIME = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
LINEAR_ATTENTION = {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2,
    "linear_num_value_heads": 2, "partial_rotary_factor": 1.0,
}  # fmt: skip


def _tokenizer(*special, **named):
    """One token a byte, and the special ones."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(["<|endoftext|>", "<|im_start|>", END, *special, *named.values()])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        eos_token=END,
        pad_token="<|endoftext|>",
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
        **({"extra_special_tokens": named} if named else {}),
    )


def _content(image, video):
    return (
        "{% if message.content is string %}{{ message.content }}{% else %}"
        "{% for part in message.content %}"
        f"{{% if part.type == 'image' %}}{image}{{% elif part.type == 'video' %}}{video}"
        "{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}"
    )


def _template(image, video):
    return (
        "{% for message in messages %}<|im_start|>{{ message.role }}{{ '\\n' }}"
        + _content(image, video)
        + "<|im_end|>{{ '\\n' }}"
        "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
    )


def _opening_reasoning(template, by_default):
    """Qwen3.5's ending. Its larger checkpoints think by default, and the smallest do not."""
    thinks = "enable_thinking is not false" if by_default else "enable_thinking is true"
    return template + (
        f"{{% if add_generation_prompt %}}{{% if {thinks} %}}{{{{ '<think>\\n' }}}}"
        "{% else %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}{% endif %}"
    )


def _glm_template(media, has_switch):
    """A turn ends where the next begins. From GLM-4.5V on, thinking can be turned off."""
    off = f"{{% if {str(has_switch).lower()} and enable_thinking is false %}}"
    return (
        "{% for message in messages %}<|{{ message.role }}|>{{ '\\n' }}"
        f"{_content(*media)}{off}"
        "{% if message.role == 'user' %}/nothink{% endif %}{% endif %}"
        "{% endfor %}{% if add_generation_prompt %}<|assistant|>{{ '\\n' }}"
        f"{off}{{{{ '<think></think>\\n' }}}}{{% endif %}}{{% endif %}}"
    )


def _text(tokenizer, **settings):
    return {
        "vocab_size": VOCABULARY, "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": 3, "num_attention_heads": 2, "num_key_value_heads": 1,
        "head_dim": 16, "max_position_embeddings": 32768, "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id,
        **settings,
    }  # fmt: skip


def _ids(tokenizer, **tokens):
    return {name: tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()}


def _area(least, most):
    return {"shortest_edge": least, "longest_edge": most}


def _smolvlm():
    tokenizer = _tokenizer(
        "<fake_token_around_image>", "<image>", "<global-img>", "<end_of_utterance>"
    )
    size = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 32}}
    processor = hf.SmolVLMProcessor(
        image_processor=hf.SmolVLMImageProcessor(**size, do_image_splitting=False),
        tokenizer=tokenizer,
        video_processor=hf.SmolVLMVideoProcessor(**size),
        image_seq_len=16,
        chat_template=_template("<image>", "<video>"),
    )
    config = hf.SmolVLMConfig(
        text_config=_text(tokenizer, model_type="llama"),
        vision_config={**TOWER, "image_size": 32, "patch_size": 4},
        **_ids(tokenizer, image_token_id="<image>"),
    )
    return config, processor


def _qwen(model_type, kind, vision, **text):
    tokens = {
        "image_token_id": "<|image_pad|>", "video_token_id": "<|video_pad|>",
        "vision_start_token_id": "<|vision_start|>", "vision_end_token_id": "<|vision_end|>",
    }  # fmt: skip
    tokenizer = _tokenizer(*tokens.values())
    patch = 16 if kind is hf.Qwen3VLProcessor else 14
    video = (
        hf.Qwen3VLVideoProcessor(size=_area(4096, 8 * 96 * 128), cap_pixels_per_frame=False)
        if kind is hf.Qwen3VLProcessor
        else hf.Qwen2VLVideoProcessor(size=_area(3136, 84 * 112), cap_pixels_per_frame=False)
    )
    processor = kind(
        image_processor=hf.Qwen2VLImageProcessor(size=_area(3136, 96 * 128), patch_size=patch),
        tokenizer=tokenizer,
        video_processor=video,
        chat_template=_template(
            *(f"<|vision_start|><|{media}_pad|><|vision_end|>" for media in ("image", "video"))
        ),
    )
    config = hf.AutoConfig.for_model(
        model_type,
        text_config=_text(tokenizer, rope_parameters=dict(TWO_AXES_AND_TIME), **text),
        vision_config=dict(vision),
        **_ids(tokenizer, **tokens),
    )
    return config, processor


def _qwen3_5(model_type, thinks, **text):
    config, processor = _qwen3(model_type, deepstack=False, **LINEAR_ATTENTION, **text)
    processor.tokenizer.add_tokens(REASONING_TAGS)
    processor.chat_template = _opening_reasoning(processor.chat_template, by_default=thinks)
    # As published, the config's end token is not the one that ends a turn.
    config.text_config.eos_token_id = processor.tokenizer.pad_token_id
    return config, processor


def _qwen3(model_type, deepstack=True, **text):
    vision = {**MERGING_TOWER, "out_hidden_size": WIDTH, "num_position_embeddings": 16}
    vision |= {"deepstack_visual_indexes": [0, 1]} if deepstack else {}
    return _qwen(model_type, hf.Qwen3VLProcessor, vision, **text)


def _qwen2_5_vl():
    # Windows of 2x2 tokens, so that their order is not that of the rows.
    vision = {"out_hidden_size": WIDTH, "window_size": 56, "fullatt_block_indexes": [1]}
    return _qwen("qwen2_5_vl", hf.Qwen2_5_VLProcessor, MERGING_TOWER | vision)


def _qwen2_vl():
    vision = {"depth": 2, "embed_dim": 16, "hidden_size": WIDTH, "num_heads": 2}
    return _qwen("qwen2_vl", hf.Qwen2VLProcessor, vision)


def _glm(model_type, prefix, **text):
    tokens = {
        "image_token_id": "<|image|>", "video_token_id": "<|video|>",
        "image_start_token_id": "<|begin_of_image|>", "image_end_token_id": "<|end_of_image|>",
        "video_start_token_id": "<|begin_of_video|>", "video_end_token_id": "<|end_of_video|>",
    }  # fmt: skip
    tokenizer = _tokenizer(*tokens.values(), "<|system|>", "<|user|>", "<|assistant|>")
    tokenizer.add_tokens(REASONING_TAGS)
    media = [f"<|begin_of_{kind}|><|{kind}|><|end_of_{kind}|>" for kind in ("image", "video")]
    processor = getattr(hf, f"{prefix}Processor")(
        image_processor=getattr(hf, f"{prefix}ImageProcessor")(size=_area(3136, 2 * 84 * 112)),
        tokenizer=tokenizer,
        video_processor=getattr(hf, f"{prefix}VideoProcessor")(size=_area(3136, 8 * 84 * 112)),
        chat_template=_glm_template(media, has_switch=model_type != "glm4v"),
    )
    rope = TWO_AXES_AND_TIME | {"partial_rotary_factor": 1.0}
    config = hf.AutoConfig.for_model(
        model_type,
        text_config=_text(tokenizer, rope_parameters=rope, **text),
        vision_config={**MERGING_TOWER, "out_hidden_size": WIDTH, "image_size": 56},
        **_ids(tokenizer, **tokens),
    )
    return config, processor


def _video_llama_3():
    tokenizer = _tokenizer("<|image_pad|>", "<|video_pad|>")
    processor = hf.VideoLlama3Processor(
        image_processor=hf.VideoLlama3ImageProcessor(size=_area(784, 56 * 84)),
        tokenizer=tokenizer,
        video_processor=hf.VideoLlama3VideoProcessor(size=_area(3136, 8 * 84 * 112)),
        chat_template=_template("<|image_pad|>{{ '\\n' }}", "<|video_pad|>{{ '\\n' }}"),
    )
    config = hf.VideoLlama3Config(
        text_config=_text(tokenizer, model_type="qwen2"),
        vision_config={**TOWER, "patch_size": 14},
        **_ids(tokenizer, image_token_id="<|image_pad|>", video_token_id="<|video_pad|>"),
    )
    return config, processor


def _llava_next_video():
    tokenizer = _tokenizer("<image>", "<video>")
    size = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    tiles = {"image_grid_pinpoints": [[32, 32]]}
    processor = hf.LlavaNextVideoProcessor(
        video_processor=hf.LlavaNextVideoVideoProcessor(**size),
        image_processor=hf.LlavaNextImageProcessor(**size, **tiles),
        tokenizer=tokenizer,
        chat_template=(
            "{% for message in messages %}{{ message.role | upper }}: "
            + _content("<image>{{ '\\n' }}", "<video>{{ '\\n' }}")
            + "{{ ' ' }}{% endfor %}{% if add_generation_prompt %}ASSISTANT:{% endif %}"
        ),
        patch_size=4,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
    )
    rope = {"rope_type": "linear", "factor": 2.5, "rope_theta": 10000.0}
    config = hf.LlavaNextVideoConfig(
        text_config=_text(
            tokenizer, model_type="llama", max_position_embeddings=4096, rope_parameters=rope
        ),
        vision_config={
            **TOWER,
            "model_type": "clip_vision_model",
            "image_size": 32,
            "patch_size": 4,
        },
        **tiles,
        **_ids(tokenizer, image_token_index="<image>", video_token_index="<video>"),
    )
    return config, processor


def _llava_onevision():
    tokenizer = _tokenizer("<image>", "<video>")
    size = {"size": {"height": 28, "width": 28}}  # an odd number of patches, like the real one
    tiles = {"image_grid_pinpoints": [[28, 28]]}
    processor = hf.LlavaOnevisionProcessor(
        image_processor=hf.LlavaOnevisionImageProcessor(**size, **tiles),
        tokenizer=tokenizer,
        video_processor=hf.LlavaOnevisionVideoProcessor(**size),
        num_image_tokens=49,
        vision_feature_select_strategy="full",
        chat_template=_template("<image>{{ '\\n' }}", "<video>{{ '\\n' }}"),
    )
    tower = {"model_type": "siglip_vision_model", "vision_use_head": False}
    config = hf.LlavaOnevisionConfig(
        text_config=_text(tokenizer, model_type="qwen2"),
        vision_config={**TOWER, **tower, "image_size": 28, "patch_size": 4},
        **tiles,
        **_ids(tokenizer, image_token_index="<image>", video_token_index="<video>"),
    )
    return config, processor


def _internvl():
    tokenizer = _tokenizer(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    size = {"size": {"height": 32, "width": 32}}
    # As in InternVL3.5, the video processor's size is not the tower's.
    processor = hf.InternVLProcessor(
        image_processor=hf.GotOcr2ImageProcessor(**size, max_patches=2),
        tokenizer=tokenizer,
        video_processor=hf.InternVLVideoProcessor(size={"height": 28, "width": 28}),
        image_seq_length=16,
        chat_template=_template("<IMG_CONTEXT>{{ '\\n' }}", "<video>{{ '\\n' }}"),
    )
    config = hf.InternVLConfig(
        text_config=_text(tokenizer, model_type="qwen2"),
        vision_config={**TOWER, "image_size": 32, "patch_size": 4},
        image_seq_length=16,
        tie_word_embeddings=False,
        **_ids(tokenizer, image_token_id="<IMG_CONTEXT>"),
    )
    return config, processor


def _molmo2():
    tokens = {
        "image_patch_id": "<im_patch>", "image_start_token_id": "<im_start>",
        "image_end_token_id": "<im_end>", "low_res_image_start_token_id": "<low_res_im_start>",
        "frame_start_token_id": "<frame_start>", "frame_end_token_id": "<frame_end>",
    }  # fmt: skip
    tokenizer = _tokenizer(*tokens.values(), "<im_col>", "<im_low>", "<|image|>", "<|video|>")
    size = {"size": {"height": 36, "width": 36}, "patch_size": 4}
    levels = {"do_rescale": True, "do_normalize": True}
    processor = hf.Molmo2Processor(
        image_processor=hf.Molmo2ImageProcessor(**size, max_crops=1, overlap_margins=[1, 1]),
        video_processor=hf.Molmo2VideoProcessor(**size, **levels),
        tokenizer=tokenizer,
        chat_template=_template("<|image|>", "<|video|>"),
    )
    heads = {**TOWER, "num_key_value_heads": 2, "head_dim": 8}
    config = hf.Molmo2Config(
        text_config=_text(tokenizer, additional_vocab_size=0),
        vision_config={**heads, "image_size": [36, 36], "patch_size": 4},
        adapter_config={**heads, "vision_feature_layer": [1, 0], "text_hidden_size": WIDTH},
        **_ids(tokenizer, **tokens),
    )
    return config, processor


@dataclass(frozen=True)
class _Recipe:
    build: Callable
    frame_size: tuple[int, int]


_RECIPES = {
    "smolvlm": _Recipe(_smolvlm, (32, 32)),
    "qwen3_vl": _Recipe(partial(_qwen3, "qwen3_vl"), (64, 96)),
    "qwen3_vl_moe": _Recipe(partial(_qwen3, "qwen3_vl_moe", **EXPERTS), (64, 96)),
    "qwen3_5": _Recipe(partial(_qwen3_5, "qwen3_5", thinks=False), (64, 96)),
    "qwen3_5_moe": _Recipe(
        partial(
            _qwen3_5, "qwen3_5_moe", thinks=True, **EXPERTS,
            shared_expert_intermediate_size=16,
        ),
        (64, 96),
    ),
    "qwen2_5_vl": _Recipe(_qwen2_5_vl, (56, 84)),
    "qwen2_vl": _Recipe(_qwen2_vl, (56, 84)),
    "video_llama_3": _Recipe(_video_llama_3, (56, 84)),
    "llava_next_video": _Recipe(_llava_next_video, (32, 32)),
    "llava_onevision": _Recipe(_llava_onevision, (28, 28)),
    "internvl": _Recipe(_internvl, (32, 32)),
    "glm4v": _Recipe(partial(_glm, "glm4v", "Glm4v"), (56, 84)),
    "glm4v_moe": _Recipe(
        partial(
            _glm, "glm4v_moe", "Glm4v", n_routed_experts=3, num_experts_per_tok=2,
            moe_intermediate_size=16,
        ),
        (56, 84),
    ),
    "glm46v": _Recipe(partial(_glm, "glm46v", "Glm46V"), (56, 84)),
    "molmo2": _Recipe(_molmo2, (36, 36)),
}  # fmt: skip
FAMILIES = tuple(_RECIPES)


def frame_size(name):
    """A height and width that the family's processor leaves as they are."""
    return _RECIPES[name].frame_size


@torch.no_grad()
def _randomised(build):
    """Weights that keep a signal's strength; transformers' own would let the video fade away."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = build()
        for name, weight in model.named_parameters():
            if "embed_tokens" in name:
                weight.normal_()
            elif weight.ndim > 1:
                inputs = weight.shape[-1] if "experts" in name else weight[0].numel()
                weight.normal_(std=inputs**-0.5)
    return model.eval()


def tiny_model(name):
    """A new `(model, processor)`, the same each time. It never ends a reply by itself."""
    config, processor = _RECIPES[name].build()
    model = _randomised(lambda: hf.AutoModelForImageTextToText.from_config(config))
    model.lm_head.weight.data *= 2
    model.lm_head.weight.data[256:] = 0  # a placeholder in a reply would break an uncached pass
    model.generation_config.eos_token_id = config.get_text_config().eos_token_id
    model.generation_config.pad_token_id = processor.tokenizer.pad_token_id
    return model, processor


def save_tiny_model(name, folder):
    for part in tiny_model(name):
        part.save_pretrained(folder)
    return folder


def tiny_dino():
    config = hf.Dinov2WithRegistersConfig(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=32, patch_size=8
    )
    return _randomised(lambda: hf.AutoModel.from_config(config))


def save_tiny_dino(folder):
    tiny_dino().save_pretrained(folder)
    return folder


def save_tiny_siglip(folder):
    """A search model. It matches frames and texts at random, but the same way each time."""
    tokenizer = _tokenizer()
    tokenizer.padding_side = "right"
    ends = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": tokenizer.pad_token_id}
    config = hf.SiglipConfig(
        text_config={**TOWER, "vocab_size": VOCABULARY, **ends},
        vision_config={**TOWER, "image_size": 32, "patch_size": 8},
    )
    _randomised(lambda: hf.AutoModel.from_config(config)).save_pretrained(folder)
    images = hf.SiglipImageProcessor(size={"height": 32, "width": 32})
    hf.SiglipProcessor(image_processor=images, tokenizer=tokenizer).save_pretrained(folder)
    return folder
