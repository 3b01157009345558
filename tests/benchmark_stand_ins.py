"""Small invented repositories in the layouts of the seven benchmarks, with real tiny videos."""

import io
import json
import tempfile
import zlib
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tricd_hf.data.benchmarks.published import BENCHMARKS, MVBENCH_FOLDERS
from tricd_hf.video.writing import write_video

FRAMES, FPS = 18, 3
COLOURS = ["red", "green", "blue", "white"]
LETTERED = [f"{letter}. {colour}" for letter, colour in zip("ABCD", COLOURS, strict=True)]
ASK = "What colour is the square?"


def write_stand_in(name, folder):
    """Write the benchmark `name` into `folder`, as a download from the Hub would lie there."""
    folder = Path(folder)
    for path, content in _LAYOUTS[name]().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def write_suite(root):
    """Write all seven, each into `root/<name>`."""
    for name in BENCHMARKS:
        write_stand_in(name, Path(root, name))
    return Path(root)


def shade_of(video_id):
    """The grey of a stand-in video's background, by which a test can tell that it is the one."""
    return 40 + zlib.crc32(video_id.encode()) % 160


def _frames(video_id):
    for step in range(FRAMES):
        frame = np.full((48, 64, 3), shade_of(video_id), np.uint8)
        frame[24:40, 2 * step : 2 * step + 16] = (255, 0, 0)
        yield frame


def video(video_id):
    with tempfile.TemporaryDirectory() as scratch:
        write_video(Path(scratch, "video.mp4"), _frames(video_id), FPS)
        return Path(scratch, "video.mp4").read_bytes()


def _pictures(video_id):
    for number, frame in enumerate(_frames(video_id), start=1):
        Image.fromarray(frame).save(picture := io.BytesIO(), "JPEG")
        yield f"{video_id}/{number:05}.jpg", picture.getvalue()


def zipped(members):
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), content := io.BytesIO())
    return content.getvalue()


def _json(value):
    return json.dumps(value).encode()


def _card(paths, split="test"):
    configs = [
        {"config_name": name, "data_files": [{"split": split, "path": path}]}
        for name, path in paths.items()
    ]
    return f"---\nconfigs: {json.dumps(configs)}\n---\nA stand-in.\n".encode()


def _vsibench():
    numeric = {
        "object_counting": "2",
        "object_abs_distance": "2.9",
        "object_size_estimation": "130",
        "room_size_estimation": "26.4",
    }
    choices = ["object_rel_distance", "route_planning", "obj_appearance_order"]
    choices += [f"object_rel_direction_{level}" for level in ("easy", "medium", "hard")]
    scenes = {"arkitscenes": "41000001", "scannet": "scene0001_00", "scannetpp": "0a1b2c"}
    rows = [
        {
            "id": number,
            "dataset": (source := list(scenes)[number % 3]),
            "scene_name": scenes[source],
            "question_type": kind,
            "question": "How wide is the square, in centimeters?" if kind in numeric else ASK,
            "ground_truth": numeric.get(kind, "A"),
            "options": None if kind in numeric else LETTERED,
            "pruned": number % 2 == 1,
        }
        for number, kind in enumerate([*numeric, *choices])
    ]
    videos = {source: f"{source}/{scene}.mp4" for source, scene in scenes.items()}
    return {
        "README.md": _card(
            {
                "full": "test*.parquet",
                "debiased": "test_debiased.parquet",
                "pruned": "test_pruned.parquet",
            }
        ),
        "test.jsonl": b"\n".join(map(_json, rows)),
        "test_debiased.parquet": parquet(rows[0::2]),
        "test_pruned.parquet": parquet(rows[1::2]),
        **{f"{source}.zip": zipped({path: video(path)}) for source, path in videos.items()},
    }


def _videommmu():
    lectures = {"dev_Art_Theory_1": "Art", "validation_Math_2": "Science"}
    art, maths = lectures
    many = [*COLOURS, *(f"grey {number}" for number in range(10))]

    def row(name, options, answer, kind="multiple-choice"):
        return {
            "id": name,
            "question": ASK,
            "options": options,
            "answer": answer,
            "question_type": kind,
        }

    image = {"image": {"bytes": b"\x89PNG", "path": "1.png"}}
    tracks = {
        "Perception": [row(art, LETTERED, "A"), row(maths, many, "N")],
        "Comprehension": [row(art, COLOURS, "B", None), row(maths, [], "dark red", "open")],
        "Adaptation": [row(art, COLOURS, "C") | image, row(maths, [], "3.429", "open") | image],
    }
    return {
        "README.md": _card({track: f"{track}/test-*" for track in tracks}),
        **{f"{track}/test-00000-of-00001.parquet": parquet(rows) for track, rows in tracks.items()},
        "question_only.zip": zipped({f"{art}.mp4": b"not the lecture"}),
        **{
            f"{domain}.zip": zipped({f"{domain}/{name}.mp4": video(f"{name}.mp4")})
            for name, domain in lectures.items()
        },
    }


def _mmvu():
    videos = ["videos/Chemistry/0.mp4", "videos/Art History/0.mp4", "videos/Law/7.mp4"]
    site = "https://hub.invalid/datasets/yale-nlp/MMVU/resolve/main/"
    rows = [
        {
            "id": f"validation_{number}",
            "video": site + path.replace(" ", "%20"),
            "question_type": "open-ended" if (is_open := "Law" in path) else "multiple-choice",
            "question": ASK,
            "choices": dict(
                zip("ABCDE", [""] * 5 if is_open else [*COLOURS, "black"], strict=True)
            ),
            "answer": "It is red." if is_open else "AE"[number],
            "metadata": {"subject": path.split("/")[1]},
        }
        for number, path in enumerate(videos)
    ]
    return {"validation.json": _json(rows), **{path: video(path) for path in videos}}


def _mvbench():
    names = {
        "action_antonym": "1.webm",
        "fine_grained_pose": "S001_rgb.avi",
        "episodic_reasoning": "s01e01_clip_00",
        "egocentric_navigation": "left/1.mp4",
        "moving_count": "late.mp4",
    }
    files, archives = {}, {}
    for task, folder in MVBENCH_FOLDERS.items():
        name = names.get(task, "clip.mp4")
        row = {"video": name, "question": ASK, "candidates": ["blue", "red "], "answer": "red "}
        if folder.split("/")[0] in ("star", "sta", "tvqa"):
            row |= {"start": 1.0, "end": 4.0}
        files[f"json/{task}.json"] = _json([row])
        path = f"{folder}/{name}"
        stored = f"data0613/{path}" if name == "late.mp4" else path
        members = archives.setdefault(f"video/{stored.split('/')[0]}.zip", {})
        if stored not in members:
            members.update(_pictures(path) if "." not in name else {stored: video(path)})
    return files | {name: zipped(members) for name, members in archives.items()}


def _tempcompass():
    videos = {"1": "action", "1_reverse": "direction"}
    information = "\n".join(f"Information {x}: {{'colour': '{c}'}}" for x, c in ("Ab", "Br"))
    tasks = {
        "multi-choice": ("\n".join([ASK, *LETTERED]), "A. red"),
        "yes_no": ("Is the square red?", "yes"),
        "caption_matching": ("Which fits?\nOption 1: Blue.\nOption 2: Red.", "Option 2: Red."),
        "captioning": (f"Pick one and describe the video.\n{information}\nCaption:", "B. r"),
    }
    return {
        **{
            f"{task}/test-00000-of-00001.parquet": parquet(
                [
                    {"video_id": v, "question": text, "answer": answer, "dim": d}
                    for v, d in videos.items()
                ]
            )
            for task, (text, answer) in tasks.items()
        },
        "tempcompass_videos.zip": zipped(
            {f"videos/{name}.mp4": video(f"videos/{name}.mp4") for name in videos}
        ),
    }


def _videomme():
    videos = {"short": "aB-c.mp4", "medium": "_dEf.MP4", "long": "gH1.mkv"}
    rows = [
        {
            "video_id": f"00{number}",
            "videoID": Path(name).stem,
            "duration": duration,
            "domain": "Knowledge",
            "sub_category": "Geometry",
            "task_type": task,
            "question_id": f"00{number}-{turn}",
            "question": ASK,
            "options": LETTERED,
            "answer": "AB"[turn - 1],
        }
        for number, (duration, name) in enumerate(videos.items(), start=1)
        for turn, task in enumerate(["Attribute Perception", "Counting Problem"], start=1)
    ]
    return {
        "videomme/test-00000-of-00001.parquet": parquet(rows),
        "subtitle.zip": b"never opened",
        **{
            f"videos_chunked_0{number}.zip": zipped(
                {f"data/{name}": video(f"data/{Path(name).stem}.mp4")}
            )
            for number, name in enumerate(videos.values(), start=1)
        },
    }


def _videohallucer():
    subsets = ["object_relation", "temporal", "semantic_detail", "external_factual"]
    files = {}
    for subset in [*subsets, "external_nonfactual", "interaction"]:
        other = "b.mp4" if subset == "semantic_detail" else "a.mp4"
        rows = [
            {
                "basic": {"video": "a.mp4", "question": f"Is there a {seen}?", "answer": "yes"},
                "hallucination": {"video": other, "question": f"Is there a {not_seen}?"}
                | {"answer": "no"},
            }
            for seen, not_seen in [("square", "dog"), ("red shape", "car")]
        ]
        files[f"{subset}/{subset}.json"] = _json(rows)
        files |= {(path := f"{subset}/videos/{name}"): video(path) for name in {"a.mp4", other}}
    return files


_LAYOUTS = {
    "vsibench": _vsibench,
    "videommmu": _videommmu,
    "mmvu": _mmvu,
    "mvbench": _mvbench,
    "tempcompass": _tempcompass,
    "videomme": _videomme,
    "videohallucer": _videohallucer,
}
