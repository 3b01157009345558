"""The public benchmarks: where each is published, and how its rows become questions."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from string import ascii_uppercase
from typing import ClassVar
from urllib.parse import unquote, urlsplit

from tricd_hf.data import cells
from tricd_hf.data.benchmarks.benchmark import Benchmark
from tricd_hf.data.benchmarks.rows import Row, unlike_published
from tricd_hf.data.question import Question, to_number

ESTIMATE_HINT = "Estimate the number, in the unit that the question names."

ADAPTATION_HINT = "The image that the question refers to is the last frame of the video."
OTHER_HINT = "The last frame of the video belongs to another question. Disregard it."

MVBENCH_TASKS = {
    "star/Charades_v1_480": ("action_sequence", "action_prediction", "object_interaction"),
    "sta/sta_video": ("action_localization",),
    "tvqa/frames_fps3_hq": ("episodic_reasoning",),
    "clevrer/video_validation": (
        "object_existence",
        "moving_direction",
        "moving_count",
        "moving_attribute",
        "counterfactual_inference",
    ),
    "perception/videos": ("object_shuffle", "action_count", "state_change", "character_order"),
    "ssv2_video": ("action_antonym",),
    "nturgbd": ("fine_grained_pose",),
    "Moments_in_Time_Raw/videos": ("fine_grained_action",),
    "FunQA_test/test": ("unexpected_action",),
    "scene_qa/video": ("scene_transition",),
    "vlnqa": ("egocentric_navigation",),
}
MVBENCH_FOLDERS = {task: folder for folder, tasks in MVBENCH_TASKS.items() for task in tasks}
MVBENCH_BOUNDED = ("star/Charades_v1_480", "sta/sta_video", "tvqa/frames_fps3_hq")
MVBENCH_CONVERTED = {
    "star/Charades_v1_480": "star/Charades_segment",
    "sta/sta_video": "sta/sta_video_segment",
    "tvqa/frames_fps3_hq": "tvqa/video_fps3_hq_segment",
    "ssv2_video": "ssv2_video_mp4",
    "nturgbd": "nturgbd_convert",
}
"""The folders of the Hub's revision `video`. Its clips are cut already, so they get no bounds."""

OPTION_LINE = re.compile(
    r"(?:(?:Option|Sentence|Caption|Information) ([A-Z1-9]):|([A-Z])\.)\s*(.*)"
)
CAPTIONING = "Which piece of information agrees with the video?"
"""Captions need a judge model, so the choice that precedes the caption is asked for instead."""


class VSIBench(Benchmark):
    """VSI-Bench: distances, sizes, directions and routes in scanned rooms."""

    hub_ids = ("nyu-visionx/VSI-Bench",)
    parts = ("full",)
    other_parts = ("debiased", "pruned")
    tables = ("{part}/test*", "test_{part}.*")
    whole_tables = ("test.*", "test-*", "data/test*", "test_*.parquet")

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        options, answer = row.options(), row.text("ground_truth")
        if not options and to_number(answer) is None:
            raise unlike_published(f"it has no options, and its answer {answer!r} is not a number")
        yield Question(
            id=cells.text(row.get("id")) or str(number),
            question=row.text("question"),
            answer=cells.letter(answer, options) if options else answer,
            options=options,
            video_id=f"{row.text('dataset')}/{row.text('scene_name')}.mp4",
            task=row.text("question_type"),
            domain=row.text("dataset"),
            extra={} if options else {"hint": ESTIMATE_HINT},
        )


class VideoMMMU(Benchmark):
    """VideoMMMU: three tracks of questions on the same 300 lectures."""

    hub_ids = ("lmms-lab/VideoMMMU", "lmms-eval/VideoMMMU")
    parts = ("Perception", "Comprehension", "Adaptation")
    unique_file_names = True

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        name, answer = row.text("id"), row.text("answer")
        options = () if row["question_type"] == "open" else row.options()
        if options:
            answer = cells.letter(answer, options)
        elif answer.startswith("[") and (plain := re.search(r"'(-?[\d.,]+)'", answer)):
            answer = plain[1]  # Of spellings such as "['24/7', '3.429']", the plain number counts.
        yield Question(
            id=f"{part}-{name}",
            question=row.text("question"),
            answer=answer,
            options=options,
            video_id=f"{name}.mp4",
            task=part,
            domain="_".join(name.split("_")[1:-1]),
            extra={"hint": ADAPTATION_HINT if part == "Adaptation" else OTHER_HINT},
        )


class MMVU(Benchmark):
    """MMVU: expert knowledge in many subjects. Only its multiple-choice questions are used."""

    hub_ids = ("yale-nlp/MMVU", "lmms-lab/MMVU", "lmms-eval/MMVU")
    split = "validation"

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        if row.text("question_type") != "multiple-choice":
            return
        choices = Row(row["choices"])
        options = tuple(map(choices.text, sorted(choices)))
        path = cells.text(row.get("video_path")) or unquote(urlsplit(row.text("video")).path)
        subject, _, name = path.rpartition("videos/")[2].rpartition("/")
        yield Question(
            id=row.text("id"),
            question=row.text("question"),
            answer=cells.letter(row.text("answer"), options),
            options=options,
            video_id=f"videos/{subject}/{name}",
            domain=subject,
        )


class MVBench(Benchmark):
    """MVBench: twenty temporal tasks, on clips from eleven sources."""

    hub_ids = ("OpenGVLab/MVBench",)
    parts = tuple(MVBENCH_FOLDERS)
    split = "train"
    tables = ("json/{part}.*", "{part}/{split}*", "{part}.*")
    withheld: ClassVar = {
        "nturgbd": "the repository no longer holds the NTU RGB+D clips of fine_grained_pose. "
        "Ask the ROSE Lab, which publishes that dataset, for them."
    }

    @cached_property
    def converted(self) -> dict[str, str]:
        """The folders that this copy has in their converted form only."""
        paths = "\n".join(f"/{name}" for name in self.repository.files)
        pairs = MVBENCH_CONVERTED.items()
        return {old: new for old, new in pairs if f"/{new}/" in paths and f"/{old}/" not in paths}

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        folder = self.converted.get(MVBENCH_FOLDERS[part], MVBENCH_FOLDERS[part])
        options, answer = row.texts("candidates"), row.text("answer")
        if answer not in options[: len(ascii_uppercase)]:
            raise unlike_published(f"the answer {answer!r} is not among its candidates")
        yield Question(
            id=f"{part}-{number}",
            question=row.text("question"),
            answer=ascii_uppercase[options.index(answer)],
            options=options,
            video_id=f"{folder}/{row.text('video')}",
            task=part,
            start=cells.seconds(row["start"]) if folder in MVBENCH_BOUNDED else None,
            end=cells.seconds(row["end"]) if folder in MVBENCH_BOUNDED else None,
        )


class TempCompass(Benchmark):
    """TempCompass: clips that differ only in time, asked about in four ways."""

    hub_ids = ("lmms-lab/TempCompass", "lmms-eval/TempCompass")
    parts = ("multi-choice", "yes_no", "caption_matching", "captioning")
    tables = ("{part}/{split}*", "{part}.*", "questions/{part}.*")
    unique_file_names = True

    @cached_property
    def seen(self) -> Counter[str]:
        """How many questions each group has had. The files do not number them."""
        return Counter()

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        for video, dim, entry in _flattened(row):
            options: tuple[str, ...]
            if part == "yes_no":
                text, options, answer = entry.text("question"), (), entry.yes_or_no()
            else:
                text, options, answer = _choice(entry)
            group = f"{part}-{video}-{dim}"
            self.seen[group] += 1
            yield Question(
                id=f"{group}-{self.seen[group]}",
                question=CAPTIONING if part == "captioning" else text,
                answer=answer,
                options=options,
                video_id=f"videos/{video}.mp4",
                task=part,
                extra={"dim": dim},
            )


def _choice(row: Row) -> tuple[str, tuple[str, ...], str]:
    """The question without its option lines, the options, and the right letter."""
    first, *rest = (line.strip() for line in row.text("question").splitlines())
    found = [option for line in rest if (option := OPTION_LINE.fullmatch(line))]
    text = "\n".join([first, *(line for line in rest if line and not OPTION_LINE.fullmatch(line))])
    labels = [option[1] or option[2] for option in found][: len(ascii_uppercase)]
    gold = OPTION_LINE.match(row.text("answer"))
    label = gold and (gold[1] or gold[2])
    if label not in labels:
        raise unlike_published(f"the answer {row['answer']!r} is no option in its question")
    return text, tuple(option[3] for option in found), ascii_uppercase[labels.index(label)]


def _flattened(row: Row) -> Iterator[tuple[str, str, Row]]:
    """The Hub has flat rows; the authors' own files nest them as video, then dim, then a list."""
    if not all(isinstance(dims, dict) for dims in row.values()):
        yield row.text("video_id"), row.text("dim"), row
        return
    for video, dims in row.items():
        for dim, entries in dims.items():
            for entry in entries if isinstance(entries, list) else [entries]:
                yield video, dim.strip(), Row(entry)


class VideoMME(Benchmark):
    """Video-MME: videos from seconds to an hour long. Its subtitles are not used."""

    hub_ids = ("lmms-lab/Video-MME", "lmms-eval/Video-MME")
    parts = ("videomme",)
    whole_tables = ("videomme/test*", "test.*", "test-*")
    unique_file_names = True

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        sub_category = cells.text(row.get("sub_category"))
        yield Question(
            id=row.text("question_id"),
            question=row.text("question"),
            answer=cells.letter(row.text("answer"), row.options()),
            options=row.options(),
            video_id=f"data/{row.text('videoid')}.mp4",
            task=row.text("task_type"),
            domain=row.text("domain"),
            extra={"duration": row.text("duration"), "sub_category": sub_category},
        )


class VideoHallucer(Benchmark):
    """VideoHallucer: pairs of a basic and a hallucinated yes/no question."""

    hub_ids = ("ColorfulAI/VideoHallucer",)
    parts = (
        "object_relation",
        "temporal",
        "semantic_detail",
        "external_factual",
        "external_nonfactual",
    )
    other_parts = ("interaction", "fact_detect")
    tables = ("{part}/{part}.*", "{part}.*", "*/{part}/{part}.json")

    def questions(self, part: str, row: Row, number: int) -> Iterator[Question]:
        pair = f"{part}-{number}"
        halves = {role: Row(row[role]) for role in ("basic", "hallucination")}
        # Without the subset, because subsets reuse each other's videos.
        cluster = min(half.text("video") for half in halves.values())
        for role, half in halves.items():
            yield Question(
                id=f"{pair}-{role}",
                question=half.text("question"),
                answer=half.yes_or_no(),
                video_id=f"{part}/videos/{half.text('video')}",
                task=part,
                extra={"pair": pair, "role": role, "cluster": cluster},
            )


_ALL = (VSIBench, VideoMMMU, MMVU, MVBench, TempCompass, VideoMME, VideoHallucer)
BENCHMARKS: dict[str, type[Benchmark]] = {each.__name__.lower(): each for each in _ALL}
