import json
import shutil

import pytest

from tests.benchmark_stand_ins import write_suite
from tests.question_sets import rows_of, write_noise
from tests.tiny_models import save_tiny_model
from tricd_hf.data.benchmarks.protocol import PAPER_SIX, SUITE
from tricd_hf.data.question import Question
from tricd_hf.driver.footage import Footage
from tricd_hf.driver.local_model import LocalModel
from tricd_hf.driver.settings import Settings


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "assets")


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return write_suite(tmp_path_factory.mktemp("suite"))


@pytest.mark.parametrize("name", SUITE)
def test_eval_score_and_compare_agree(tricd, tiny, suite, tmp_path, name):
    source, out = ("--data-dir", suite / name, "--json"), tmp_path / "run"
    short = ("--frames", 2, "--max-new-tokens", 2)
    result = tricd("eval", name, "--out", out, *source, *tiny.flags, *short).json
    assert (result["tricd"]["failed"], result["tricd"]["missing"]) == (0, 0)
    scored = tricd("score", name, out / "tricd.jsonl", *source).json
    assert scored["accuracy"] == result["tricd"]["accuracy"]
    compared = tricd("compare", name, out / "plain.jsonl", out / "tricd.jsonl", *source).json
    assert compared["difference"] == pytest.approx(scored["accuracy"] - result["plain"]["accuracy"])


def test_the_suite_says_what_is_missing(tricd, tiny, suite, tmp_path):
    root, out = shutil.copytree(suite, tmp_path / "suite"), tmp_path / "run"
    shutil.rmtree(root / "mmvu")
    (root / "videomme").rename(root / "Video-MME")
    command = ("eval", "video-toc", "--data-dir", root, "--out", out, "--limit", 2, "--frames", 2)
    result = tricd(*command, *tiny.flags, "--method", "plain", "--max-new-tokens", 2, "--json").json
    assert set(result["plain"]["benchmarks"]) == set(SUITE) - {"mmvu"}
    six = result["plain"]["average_of_six"]
    assert (six["missing"], set(six["benchmarks"])) == (["mmvu"], set(PAPER_SIX) - {"mmvu"})
    settings = json.loads((out / "mvbench" / "run.json").read_text())["settings"]
    assert (settings["protocol"], settings["frames"], settings["max_pixels"]) == (
        "video-toc",
        2,
        200704,
    )
    # Two random tokens hold no answer tags.
    assert result["plain"]["benchmarks"]["videomme"]["unparsed"] == 2
    assert all("new_tokens" in row for row in rows_of(out / "videomme" / "plain.jsonl").values())


@pytest.mark.parametrize(
    ("frames", "patches", "grid"), [(16, 256, (12, 21)), (32, 128, (8, 15)), (64, 256, (12, 21))]
)
def test_the_protocol_s_frames_and_pixels_reach_the_model(tmp_path, frames, patches, grid):

    model = str(save_tiny_model("qwen2_5_vl", tmp_path / "model"))
    video = write_noise(tmp_path / "clip.mp4", 0, frames=80, size=(360, 640), fps=2)
    question = Question("1", "Is it noise?", "yes", video)
    settings = Settings(model, frames=frames, max_pixels=patches * 28 * 28, protocol="video-toc")
    with LocalModel(settings).open(Footage(video, settings).video) as backend:
        family, ids = (
            backend.family,
            backend.tokeniser.tokens(settings.prompt_for(question), True).ids,
        )
    assert (ids == family.model.config.video_token_id).sum() == frames // 2 * grid[0] * grid[1]


def test_the_protocol_rounds_from_the_source_s_size(tmp_path):
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    video = write_noise(tmp_path / "clip.mp4", 0, size=(480, 640))
    frames = Footage(video, Settings(protocol="video-toc")).video.frames
    assert frames.shape[1:3] == smart_resize(480, 640, 28, 128 * 28 * 28, 256 * 28 * 28)
