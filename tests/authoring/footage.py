"""Captioned clips, and a served writer whose texts show what is true: all that is "real"."""

import itertools
import json
import re

from tests.video.clips import encode
from tricd_hf.files import json_lines

_NUMBERS = itertools.count(100)


def write_rows(path, rows):
    path.write_text(json_lines(rows), encoding="utf-8")
    return path


def captioned(folder, count):
    clip = encode(folder / "0.mp4").read_bytes()
    for number in range(count):
        (folder / f"{number}.mp4").write_bytes(clip)
    rows = [{"video": f"{n}.mp4", "caption": f"Bars count in clip{n}."} for n in range(count)]
    return write_rows(folder / "captions.jsonl", rows)


def wants_draft(request):
    return "one JSON object" in request.text


def truthful(request):
    text, number = request.text, next(_NUMBERS)
    if not wants_draft(request):
        letter = re.search(r"^([A-C])\. real", text, re.MULTILINE)
        return letter[1] if letter else "Yes" if "real" in text else "No"
    fields = {"rationale": "The bars show it."}
    if "multiple-choice" in text:
        fields["question"] = f"What does the camera show before bar {number}?"
        fields |= {"right": "real one", "wrong": ["fake one", "fake two"], "also_right": "real two"}
    else:
        truth = "real" if 'answer is "yes"' in text else "fake"
        fields["question"] = f"Does the camera show a {truth} thing before bar {number}?"
    return f"<think>{{plan}}</think>Here it is:\n```json\n{json.dumps(fields)}\n```"
