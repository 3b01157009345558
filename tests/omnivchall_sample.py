"""A tiny, made-up release in the layout of OmniVCHall's authors."""

import json

VIDEOS = {"train": ["01001", "11001"], "val": ["02001", "12001"], "test": ["13001", "03001"]}
TYPES = {"s": 8, "m": [1, 7]}


def release_files():
    """Path -> bytes, with two videos a split and one question of each task a video."""
    files = {}
    for split, videos in VIDEOS.items():
        bodies = {"caption": {"caption": "一个红球向左滚动。"}}
        for level, types in TYPES.items():
            bodies[f"{level}_ynqa"] = {
                "type_id": types,
                "yn_question": "球向左滚动。",
                "yn_answer": "ye" if level == "m" else "no",
                "yn_reasoning": "看画面。",
            }
            last = "其余内容均不正确" if level == "m" else "向上"
            bodies[f"{level}_mcqa"] = {
                "type_id": types,
                "mc_question": "球向哪里滚动？",
                "mc_option": ["A. 向左", "B. 向右", f"C. {last}"],
                "mc_answer": "C" if level == "m" else "A",
                "mc_reasoning": "看方向。",
            }
        for name, body in bodies.items():
            rows = [{f"{name}_id": n, "video_id": v, **body} for n, v in enumerate(videos, 1)]
            files[f"{split}/{split}_{name}.json"] = json.dumps(rows).encode()
    return files


def video_files(*splits):
    """Path -> bytes. Nothing decodes them, so each holds its own id."""
    ids = [video for split in splits or VIDEOS for video in VIDEOS[split]]
    return {f"video/all_video/{video}.mp4": video.encode() for video in ids}


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
