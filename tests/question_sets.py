"""Small question files over videos of noise."""

import json

import numpy as np

from tricd_hf.files import write_bytes
from tricd_hf.video.writing import write_video

COLOURS = ["red", "green", "blue"]
_CLIPS = {}


def write_noise(path, seed, frames=6, size=(32, 48), fps=3):
    """Each clip is encoded once, since about one time in a thousand x264 gives other pixels."""
    if (key := (seed, frames, size, fps)) not in _CLIPS:
        blocks = np.random.default_rng(seed).integers(256, size=(frames, 4, 4, 3), dtype=np.uint8)
        write_video(path, blocks.repeat(size[0] // 4, 1).repeat(size[1] // 4, 2), fps)
        _CLIPS[key] = path.read_bytes()
    write_bytes(path, _CLIPS[key])
    return path


def write_set(folder, videos=3, each=4, name="questions.jsonl", first=0):
    """Every fourth question is multiple choice. Questions on a video are not side by side."""
    rows = []
    for number in range(each):
        for video in range(first, first + videos):
            path = folder / f"{video}.mp4"
            if not path.exists():
                write_noise(path, video)
            row = {"id": f"v{video}-{number}", "video": path.name}
            if number % 4 == 3:
                row |= {"question": "Which colour?", "options": COLOURS, "answer": "ABC"[video % 3]}
            else:
                claim = f"Is thing {number} {COLOURS[(video + number) % 3]}?"
                row |= {"question": claim, "answer": ["yes", "no"][(video + number) % 2]}
            rows.append(row)
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / name


def rows_of(path):
    return {row["id"]: row for row in map(json.loads, path.read_text().splitlines())}


def replies_of(rows):
    return {name: row["prediction"] for name, row in rows.items()}
