from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel

from tricd_hf.errors import TriCDError
from tricd_hf.video.saliency_maps import saliency_model, spatial_saliency

KINDS = {  # the settings, and the number of tokens before the patches
    "dinov2": ({"patch_size": 14}, 1),
    "dinov2_with_registers": ({"patch_size": 14, "num_register_tokens": 4}, 5),
    "dinov3_vit": ({"patch_size": 16, "num_register_tokens": 4, "intermediate_size": 64}, 5),
}


def tiny(kind):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, hidden_size=32, num_hidden_layers=3, num_attention_heads=2, initializer_range=0.2,
        **KINDS[kind][0],
    )  # fmt: skip
    return AutoModel.from_config(config).eval()


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)


def eager_saliency(model, frames, prefix):
    model.set_attn_implementation("eager")
    pixels = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        output = model(torch.tensor(pixels).float().permute(0, 3, 1, 2), output_attentions=True)
    rows = output.attentions[-1][:, :, 0, prefix:].mean(1).numpy()
    rows = (rows - rows.min(1, keepdims=True)) / np.ptp(rows, axis=1, keepdims=True)
    return rows.reshape(len(frames), frames.shape[1] // model.config.patch_size, -1)


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_the_cls_row_of_the_last_attention(kind):
    model = tiny(kind)
    frames = noise(18, 3 * model.config.patch_size, 5 * model.config.patch_size)
    maps = spatial_saliency(frames, model)
    assert (maps.shape, maps.dtype) == ((18, 3, 5), np.float32)
    np.testing.assert_allclose(maps, eager_saliency(model, frames, KINDS[kind][1]), atol=1e-4)


def test_large_frames_are_shrunk_whole():
    model, frames = tiny("dinov3_vit"), noise(2, 112, 224)
    tripled = frames.repeat(3, 1).repeat(3, 2)
    np.testing.assert_array_equal(spatial_saliency(tripled, model), spatial_saliency(frames, model))


@pytest.mark.parametrize("kind", KINDS)
def test_black_tiny_and_thin_frames_in_bfloat16(kind):
    model = tiny(kind).to(torch.bfloat16)
    frames = noise(2, 50, 70)
    frames[0] = 0
    assert spatial_saliency(frames, model).max((1, 2)).tolist() == [0, 1]
    assert spatial_saliency(noise(1, 2, 2), model).tolist() == [[[0]]]
    assert spatial_saliency(noise(1, 3, 900), model).shape == (1, 1, 224 // model.config.patch_size)


def test_threads_share_one_loaded_model(tmp_path):
    model, frames = tiny("dinov2_with_registers"), noise(2, 42, 56)
    model.save_pretrained(tmp_path)

    def work(_):
        return saliency_model(str(tmp_path)), spatial_saliency(frames, str(tmp_path))

    with ThreadPoolExecutor(4) as pool:
        models, maps = zip(*pool.map(work, range(4)), strict=True)
    assert len(set(models)) == 1
    np.testing.assert_allclose(maps, [spatial_saliency(frames, model)] * 4, atol=1e-5)


def test_other_models_are_refused(tmp_path):
    AutoConfig.for_model("vit").save_pretrained(tmp_path)
    for model in (str(tmp_path), torch.nn.Linear(1, 1)):
        with pytest.raises(TriCDError, match="DINOv2 or DINOv3"):
            spatial_saliency(noise(1, 28, 28), model)
    with pytest.raises(TriCDError, match="no folder"):
        spatial_saliency(noise(1, 28, 28), str(tmp_path / "gone"))


@pytest.mark.real_weights
def test_the_default_model_finds_an_object():
    y, x = np.ogrid[:240, :480]
    frames = np.full((2, 240, 480, 3), 200, np.uint8)
    centres = [(60, 400), (180, 80)]
    for frame, (row, column) in zip(frames, centres, strict=True):
        frame[np.hypot(y - row, x - column) < 45] = (220, 30, 30)
    maps = spatial_saliency(frames)
    assert maps.shape == (2, 8, 16)
    for saliency, centre in zip(maps, centres, strict=True):
        peak = np.add(np.unravel_index(saliency.argmax(), saliency.shape), 0.5) * 30
        assert np.hypot(*(peak - centre)) < 60
