"""The README's code and the remaining examples, on a tiny model."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import datasets
import pytest
import torch

from tests import hub_server
from tests.omnivchall_sample import release_files, write_files
from tests.question_sets import write_noise, write_set
from tricd_hf import TriCDPolicy, defaults
from tricd_hf.methods.registry import METHODS
from tricd_hf.video import saliency_maps

hub = hub_server.hub
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_readme_s_and_the_manual_s_code_runs(tiny, hub, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(saliency_maps, "DEFAULT_SALIENCY_MODEL", tiny.dino)
    write_noise(tmp_path / "clip.mp4", 0)
    monkeypatch.setenv("OMNIVCHALL_DIR", str(write_files(tmp_path / "data", release_files())))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    names = {}
    for block in python_in(ROOT / "README.md"):
        exec(block.replace(defaults.MODEL, str(tiny.model)), names)
    denied = names["test"]["answer"][:].count("no") / len(names["test"])
    assert float(capsys.readouterr().out.splitlines()[0]) == denied > 0
    assert names["output"].shape[1] == names["inputs"]["input_ids"].shape[1] + 32
    assert names["tricd"].trace[0].rule == "crossed"
    names["model"].generation_config.max_new_tokens = 4
    for block in [
        *python_in(ROOT / "docs" / "answers.md"),
        *python_in(ROOT / "docs" / "descriptions.md"),
        *python_in(ROOT / "docs" / "reference.md"),
    ]:
        exec(block, names)
    assert names["tricd"].trace[0].tools == ["reverse", "blur"]
    assert "guitar 14 20" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_one_method_a_tool():
    with mock.patch.dict(METHODS):
        runpy.run_path(str(ROOT / "examples" / "one_method_a_tool.py"))
        assert [tool.name for tool in METHODS["only-blur"].tools] == ["blur"]


def test_policy_controls():
    with mock.patch.dict(METHODS):
        runpy.run_path(str(ROOT / "examples" / "policy_controls.py"))
        plans = [METHODS["random-tool"].for_prompt(torch.tensor([n])) for n in range(20)]
    assert {plan.tools[0] for plan in plans} == set(
        TriCDPolicy.from_pretrained("smolvlm2-500m").tools
    )


def test_cut_off(tmp_path, monkeypatch, capsys):
    def row(original, negative):
        settings = {"alpha_positive": 0, "alpha_negative": 1, "plausibility": 0}
        return json.dumps({"logits": {"original": original, "negative": negative}, **settings})

    # Sure and overturned by the contrast, sure and confirmed, open and overturned, failed.
    rows = [row([3, 0], [9, 0]), row([3, 0], [0, 0]), row([1, 0], [9, 0]), '{"error": "gone"}']
    (tmp_path / "tricd.jsonl").write_text("\n".join(rows))
    monkeypatch.setattr(sys, "argv", ["cut_off", str(tmp_path / "tricd.jsonl")])
    runpy.run_path(str(ROOT / "examples" / "cut_off.py"), run_name="__main__")
    assert "Of 3 questions, 2 need no branch, and 1 get another" in capsys.readouterr().out
    (tmp_path / "tricd.jsonl").write_text(rows[0].replace('ity": 0', 'ity": 0.1'))
    with pytest.raises(SystemExit):
        runpy.run_path(str(ROOT / "examples" / "cut_off.py"), run_name="__main__")
    assert "without a cut-off" in capsys.readouterr().err


def test_free_text(tiny, tmp_path):
    script = ROOT / "examples" / "free_text.py"
    flags = [*tiny.flags, "--max-new-tokens", "3"]
    command = [sys.executable, script, write_set(tmp_path), tmp_path / "out", *flags]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "tricd-cut: 3.0 ± 0.0 tokens, 0.0 ± 0.0% repeated, 3 of 3 did not stop" in printed
    with mock.patch.dict(METHODS):
        assert runpy.run_path(str(script))["repetition"]("a b c a b c") == 0.25
