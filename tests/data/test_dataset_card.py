"""The card's figures, and the pinned hashes, against the real release."""

import hashlib
import re
from collections import Counter
from pathlib import Path

from tricd_hf.data.dataset_card import release
from tricd_hf.data.sources import load_questions

CARD = Path(release.__file__).with_name("README.md").read_text(encoding="utf-8")


def test_the_pinned_hashes_are_those_of_the_release(shared):
    files = (shared / "omnivchall/annotations").rglob("*.json")
    assert {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in files} == release.SHA256


def test_the_card_states_what_the_data_holds(shared):
    questions = load_questions("omnivchall", split="all", data_dir=shared / "omnivchall")
    sizes = Counter(question.id.split("-")[0] for question in questions)
    assert " | ".join(f"{size:,}" for size in [*sizes.values(), len(questions)]) in CARD

    flagged = [q for q in questions if q.adversarial]
    right = [q for q in flagged if release.is_adversarial(q.options[q.labels.index(q.answer)])]
    assert f"in {len(right):,} of the {len(flagged):,} questions" in CARD

    test = Counter(q.answer for q in questions if q.id.startswith("test"))
    assert f'"No" is right for {test["no"] / (test["no"] + test["yes"]):.1%}' in CARD
    videos = Counter({q.video_id: q.domain for q in questions}.values())
    assert f"{videos['real']} of the videos are real and {videos['generated']} are" in CARD


def test_the_script_names_each_file_as_datasets_3_looks_for_it():
    folder = Path(release.__file__).parent
    script = (folder / "omnivchall.py").read_text(encoding="utf-8")
    named = re.findall(r"^from \.(\w+) import [^#\n]+$", script, re.MULTILINE)
    assert {*named, "omnivchall", "__init__"} == {file.stem for file in folder.glob("*.py")}
