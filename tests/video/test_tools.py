import colorsys
import json

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.v2.functional import gaussian_blur

from tricd_hf import Blur, Noise, Sample, Tool, TriCDError, register_tool
from tricd_hf.video.tools import PAPER_TOOLS, TOOLS, as_tools

FRAMES = np.random.default_rng(0).integers(0, 256, (5, 24, 40, 3), np.uint8)
FRAMES.flags.writeable = False
BUILT_IN = (*PAPER_TOOLS, "hue", "diffusion_noise")


def apply(tool, frames=FRAMES, seed=0):
    (tool,) = as_tools(tool)
    return tool(frames, tool.rng(seed))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_tool_keeps_shape_and_type_and_is_fixed_by_its_seed(name, count):
    frames = FRAMES[:count].astype(np.float32) if TOOLS[name].normalised else FRAMES[:count]
    edited = apply(name, frames)
    assert (edited.shape, edited.dtype) == (frames.shape, frames.dtype)
    assert np.array_equal(edited, apply(name, frames))
    assert count == 1 or not np.array_equal(edited, frames)


@pytest.mark.parametrize(
    ("share", "order"),
    [
        (0.4, [0]),
        (0.4, [0, 0]),
        (0.4, [0, 0, 2, 2]),
        (0.4, [0, 0, 2, 2, 2, 5, 5, 5]),
        (0.4, [0, 0, 2, 2, 2, 5, 5, 7, 7, 7]),
        (0.25, [0, 0, 0, 0, 4, 4, 4, 4]),
        (1, [0, 1, 2]),
    ],
)
def test_sample_holds_evenly_spaced_frames(share, order):
    assert apply(Sample(share), np.arange(len(order))).tolist() == order


def test_shuffle_gives_every_order_but_the_original():
    orders = {tuple(apply("shuffle", np.arange(3), seed)) for seed in range(60)}
    assert orders == {(0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)}


@pytest.mark.parametrize(
    ("name", "place"),
    [("reverse", (4, 1, 2)), ("mirror_horizontal", (0, 1, 37)), ("mirror_vertical", (0, 22, 2))],
)
def test_where_a_pixel_goes(name, place):
    frames = np.zeros_like(FRAMES)
    frames[0, 1, 2] = (1, 2, 3)
    edited = apply(name, frames)
    assert edited[place].tolist() == [1, 2, 3] and edited.sum() == 6


def test_blur_is_a_gaussian_of_15_by_15():
    expected = gaussian_blur(torch.tensor(FRAMES).permute(0, 3, 1, 2).float(), [15, 15])
    assert np.abs(apply("blur") - expected.permute(0, 2, 3, 1).numpy()).max() < 1.5


def test_noise_has_a_sigma_of_25_and_does_not_wrap_around():
    grain = apply("noise", np.full_like(FRAMES, 128)) - 128.0
    assert (grain.mean(), grain.std()) == pytest.approx((0, 25), abs=0.6)
    assert not np.array_equal(grain[0], grain[1])
    assert apply("noise", np.zeros_like(FRAMES)).max() < 128
    assert not np.array_equal(apply("noise", seed=1), apply("noise", seed=2))


def test_grayscale_is_the_luma():
    expected = np.asarray(Image.fromarray(FRAMES[0]).convert("L").convert("RGB"), float)
    assert np.abs(apply("grayscale")[0] - expected).max() <= 1


def test_hue_turns_colours_by_half_a_circle():
    for before, after in zip(FRAMES[0, 0], apply("hue")[0, 0], strict=True):
        hue, lightness, saturation = colorsys.rgb_to_hls(*before / 255)
        assert after / 255 == pytest.approx(colorsys.hls_to_rgb(hue + 0.5, lightness, saturation))


def test_diffusion_noise_is_step_500_of_vcd_s_schedule():
    betas = 1 / (1 + np.exp(-np.linspace(-6, 6, 1000))) * (0.5e-2 - 1e-5) + 1e-5
    signal = np.cumprod(1 - betas)[500]
    noisy = apply("diffusion_noise", np.full((8, 64, 64, 3), 10, np.float32))
    assert noisy.mean() / 10 == pytest.approx(signal**0.5, abs=2e-3)
    assert noisy.std() == pytest.approx((1 - signal) ** 0.5, abs=5e-3)


def test_tools_survive_json():
    tools = as_tools([*BUILT_IN, Blur(kernel=31), Noise(sigma=5)])
    assert as_tools(json.loads(json.dumps([tool.to_dict() for tool in tools]))) == tools
    assert len(set(tools)) == len(tools)


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ("Reverse ", "Unknown tool 'Reverse '.*mirror_vertical"),
        ({"name": "blur", "kernel": 4}, "odd"),
        ({"name": "noise", "sigma": -1}, "0 or more"),
        ({"name": "sample", "share": 0}, "above 0"),
        ({"name": "reverse", "speed": 2}, "no setting 'speed'"),
        (Blur, r"Blur\(\)"),
    ],
)
def test_a_bad_tool_is_named(tool, message):
    with pytest.raises(TriCDError, match=message):
        as_tools([tool])


def test_a_built_in_tool_cannot_be_replaced():
    with pytest.raises(TriCDError, match="built-in"):
        register_tool(type("MyBlur", (Blur,), {}))
    with pytest.raises(TriCDError, match="has a name"):
        register_tool(type("Nameless", (Tool,), {}))


def test_settings_outside_the_fields_are_refused():
    with pytest.raises(TriCDError, match="dataclass"):
        type("Darken", (Tool,), {"__init__": lambda self, amount: None})
