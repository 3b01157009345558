"""OmniVCHall's annotations as its authors released them: finding, fetching and reading."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from .repository import Repository, cache_folder, open_hub
from .standalone import TriCDError, user_path
from .videos import find_videos

REPOSITORY = "BMReturn/OmniVCHall"
COMMIT = "0b1f2678cca80b7d93790f7cc8f965e7ae283519"
URL = f"https://raw.githubusercontent.com/BMRETURN/OmniVCHall/{COMMIT}/dataset/MyBench"
SHA256 = {
    "test_caption.json": "aa40cdf26521868e9a0aed095b88ebdc01893534662377072d4324f42b509060",
    "test_m_mcqa.json": "e8a4cce110e636c58f102d90a40d7cc20a9dd6f494c7626b390f8930f1a1d9c6",
    "test_m_ynqa.json": "1357fb4830e105589c42a0edfe380c88d5a4873e6b53d9105bb8eae7da86a78a",
    "test_s_mcqa.json": "ea82857195d7fe97871da7f552504596b7f60b0c67008cf434d0aba1cca155ec",
    "test_s_ynqa.json": "0d2deaaef50798d87540e3b2c41a9ef7df05625a5c1ec2ce40dc2de247951e1b",
    "train_caption.json": "7934019a289405906603de1239807d8de343f2cb06ebd8969eb99a50c594022b",
    "train_m_mcqa.json": "c208ca5360180bce3924d1100a6b2e1f3b73a6e233d2939aa7bec6c1f4928c78",
    "train_m_ynqa.json": "9678d070bdac48a2ef5527cfe668aa89796f01ae30affcae75b83e9c8c84af0f",
    "train_s_mcqa.json": "a2bd6b1eaf0cb738425dd4971fdaf801b9398b7e542a332a5281821e1f96e1f5",
    "train_s_ynqa.json": "78faeb9b5f25d069896b221cc283454b9941be65a2037904200fb1c3c0d08d88",
    "val_caption.json": "5ed43a2464b321a3f4c82d98046f1342716aa64942205bb5829d245119fcad66",
    "val_m_mcqa.json": "81d90ba357bc1097797aaddbacd20cbd7a3c7c4dc61104bd8ef991d0f9196598",
    "val_m_ynqa.json": "f2a34ea9dca1dad030bd52b14817289743c96499d56f9fa304cc42733631ddc9",
    "val_s_mcqa.json": "3ed9b51521d8ba8a41597b27a363f20155f049034daa965b05ccc6c87f8d7ed2",
    "val_s_ynqa.json": "f9be81051095f06a9ba352ca59014037cedb2af7671ea7d705ca6416688f19f6",
}
_ABOUT_VIDEO = {"id": "string", "video_id": "string", "video": "video"}
# Config -> column -> type
COLUMNS = {
    "default": {
        **_ABOUT_VIDEO,
        "task": "string",
        "domain": "string",
        "types": "strings",
        "question": "string",
        "options": "strings",
        "answer": "string",
        "rationale": "string",
        "adversarial": "bool",
    },
    "captions": {**_ABOUT_VIDEO, "domain": "string", "caption": "string"},
}
# Our names -> the authors'.
SPLITS = {"train": "train", "validation": "val", "test": "test"}
TASKS = {"s_ynqa": "s_ynqa", "c_ynqa": "m_ynqa", "s_mcqa": "s_mcqa", "c_mcqa": "m_mcqa"}
TYPES = ("action", "scene", "object", "relation", "attribute", "event", "temporal", "camera")
TYPE_IDS = dict(enumerate(TYPES, start=1))
DOMAINS = {"0": "real", "1": "generated"}
# The release has one label "ye".
ANSWERS = {"yes": "yes", "ye": "yes", "no": "no", "A": "A", "B": "B", "C": "C"}
_VIDEO_OR_ARCHIVE = re.compile(r"(?i)\d{5}\.(mp4|avi|mov|mkv)|.*\.zip")
_ADVERSARIAL = re.compile("(其余|以上|以下|上述|前述|其他选项|所有选项).{0,8}(都|均|皆|全|错误)")


def is_adversarial(option: str) -> bool:
    """Whether an option says, in Chinese, that all the others are right or wrong."""
    return len(option) < 24 and _ADVERSARIAL.search(option) is not None


class Release:
    """The annotations in `data_dir` or `OMNIVCHALL_DIR`, at any depth; else the pinned ones."""

    def __init__(self, data_dir: str | Path | None = None) -> None:
        folder = data_dir or os.environ.get("OMNIVCHALL_DIR")
        self.local = Repository(user_path(folder)) if folder else None
        self.annotations: dict[str, Path] = {}
        self._video_stamps: list[str] = []
        if self.local is None:
            return
        for name in self.local.files:
            path = self.local.fetch(name)
            if _VIDEO_OR_ARCHIVE.fullmatch(path.name):
                self._video_stamps.append(self.local.stamp(name))
            elif path.name in SHA256:
                first = self.annotations.setdefault(path.name, path)
                if first != path and first.read_bytes() != path.read_bytes():
                    raise TriCDError(f"{first} and {path} differ. Name a folder with only one.")
        if not self.annotations and not self._video_stamps:
            raise TriCDError(
                f"{folder} holds no OmniVCHall files, such as test_s_ynqa.json. "
                "Name the folder that does, or none to download them."
            )

    @property
    def splits(self) -> list[str]:
        """All three, unless the folder holds only some."""
        present = {name.split("_")[0] for name in self.annotations or SHA256}
        return [ours for ours, theirs in SPLITS.items() if theirs in present]

    def rows(self, config: str, split: str) -> list[dict[str, Any]]:
        """A row for each caption, or each question. Those on one video stand together."""
        by_video: dict[str, list[dict[str, Any]]] = {}
        for ours, theirs in ({"caption": "caption"} if config == "captions" else TASKS).items():
            name = f"{SPLITS[split]}_{theirs}.json"
            if self.annotations and name not in self.annotations:
                raise TriCDError(
                    f"The data directory has no {name}. Add it, or choose another split."
                )
            data = self.annotations[name].read_bytes() if self.annotations else _download(name)
            try:
                for item in json.loads(data):
                    row = {"id": f"{split}-{ours}-{item[f'{theirs}_id']}", **_columns(item, ours)}
                    by_video.setdefault(row["video_id"], []).append(row)
            except (ValueError, LookupError, TypeError) as error:
                raise TriCDError(
                    f"{self.annotations.get(name, name)} is not in the authors' format "
                    f"({type(error).__name__}: {error}). Fetch it again."
                ) from error
        return [row for rows in by_video.values() for row in rows]

    def videos(self, rows: list[dict[str, Any]], download: bool | None) -> dict[str, Path]:
        """Video id -> file. True downloads those that are not local, and False finds none."""
        wanted = set() if download is False else {row["video_id"] for row in rows}
        found = find_videos(self.local, wanted) if self.local else {}
        if download and (missing := wanted - found.keys()):
            found |= find_videos(open_hub("omnivchall", [REPOSITORY]), missing)
            if missing := wanted - found.keys():
                raise TriCDError(
                    f"{REPOSITORY} lacks {len(missing)} of the videos, such as {min(missing)}. "
                    "Put them in the data directory (--data-dir or OMNIVCHALL_DIR)."
                )
        return found

    def fingerprint(self) -> str:
        """Changes when an annotation does, or when a video comes, goes or moves."""
        digest = hashlib.sha256(ascii([COMMIT, *self._video_stamps]).encode())
        for name, path in sorted(self.annotations.items()):
            digest.update(name.encode() + path.read_bytes())
        return digest.hexdigest()


def _columns(item: dict[str, Any], task: str) -> dict[str, Any]:
    about_video = {"video_id": item["video_id"], "domain": DOMAINS[item["video_id"][0]]}
    if task == "caption":
        return about_video | {"caption": item["caption"]}
    prefix = "yn" if task.endswith("ynqa") else "mc"
    options = tuple(re.sub(r"^[A-Z]\.\s*", "", option) for option in item.get("mc_option", []))
    type_ids = item["type_id"] if isinstance(item["type_id"], list) else [item["type_id"]]
    return about_video | {
        "task": task,
        "types": tuple(TYPE_IDS[number] for number in type_ids),
        "question": item[f"{prefix}_question"],
        "options": options,
        "answer": ANSWERS[item[f"{prefix}_answer"]],
        "rationale": item.get(f"{prefix}_reasoning", ""),
        "adversarial": any(map(is_adversarial, options)),
    }


def _download(name: str) -> bytes:
    """Each read checks the hash, so a file that a crash cut short is only fetched again."""
    from http.client import HTTPException
    from urllib.request import urlopen

    from huggingface_hub import constants

    path = cache_folder(COMMIT, "omnivchall") / name
    if path.exists() and hashlib.sha256(data := path.read_bytes()).hexdigest() == SHA256[name]:
        return data
    url = f"{os.environ.get('OMNIVCHALL_URL', URL).rstrip('/')}/{name.split('_')[0]}/{name}"
    cure = "Clone github.com/BMRETURN/OmniVCHall and set OMNIVCHALL_DIR or --data-dir to it."
    if constants.HF_HUB_OFFLINE:
        raise TriCDError(f"{name} is not in the cache, and HF_HUB_OFFLINE is set. {cure}")
    try:
        with urlopen(url, timeout=20) as response:
            data = response.read(2**24)
    except (OSError, ValueError, HTTPException) as error:
        raise TriCDError(f"Could not download {url} ({error}). {cure}") from error
    if hashlib.sha256(data).hexdigest() != SHA256[name]:
        raise TriCDError(f"{url} does not have the checksum of the pinned release. {cure}")
    path.write_bytes(data)
    return data
