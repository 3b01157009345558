"""The public benchmarks: where each is published, and how its rows become questions."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from string import ascii_uppercase
from urllib.parse import unquote, urlsplit

from tricd_hf.data.benchmarks.benchmark import Benchmark, Part
from tricd_hf.data.benchmarks.rows import Row, as_row
from tricd_hf.data.question import Question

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


def _vsibench(part: Part) -> Iterator[Question]:
    """VSI-Bench: distances, sizes, directions and routes in scanned rooms."""
    for number, row in enumerate(part.rows):
        options, answer = row.options(), row.text("ground_truth")
        question = Question(
            id=row.optional("id") or str(number),
            question=row.text("question"),
            answer=row.letter(answer, options) if options else answer,
            options=options,
            video_id=f"{row.text('dataset')}/{row.text('scene_name')}.mp4",
            task=row.text("question_type"),
            domain=row.text("dataset"),
            extra={} if options else {"hint": ESTIMATE_HINT},
        )
        if question.kind not in ("choice", "number"):
            raise row.error(f"it has no options, and its answer {answer!r} is not a number.")
        yield question


def _videommmu(part: Part) -> Iterator[Question]:
    """VideoMMMU: three tracks of questions on the same 300 lectures."""
    for row in part.rows:
        name, answer = row.text("id"), row.text("answer")
        options = () if row.value("question_type") == "open" else row.options()
        yield Question(
            id=f"{part.name}-{name}",
            question=row.text("question"),
            answer=row.letter(answer, options) if options else _one_answer(answer),
            options=options,
            video_id=f"{name}.mp4",
            task=part.name,
            domain="_".join(name.split("_")[1:-1]),
            extra={"hint": ADAPTATION_HINT if part.name == "Adaptation" else OTHER_HINT},
        )


def _one_answer(answer: str) -> str:
    """Of spellings given as a list, such as "['24/7', '3.429']", the plain number."""
    number = re.search(r"'(-?[\d.,]+)'", answer) if answer.startswith("[") else None
    return number[1] if number else answer


def _mmvu(part: Part) -> Iterator[Question]:
    """MMVU: expert knowledge in many subjects. Only its multiple-choice questions are used."""
    for row in part.rows:
        if row.text("question_type") != "multiple-choice":
            continue
        choices = row.inner("choices")
        options = tuple(choices.text(letter) for letter in sorted(choices.columns))
        path = row.optional("video_path") or unquote(urlsplit(row.text("video")).path)
        subject, _, name = path.rpartition("videos/")[2].rpartition("/")
        yield Question(
            id=row.text("id"),
            question=row.text("question"),
            answer=row.letter(row.text("answer"), options),
            options=options,
            video_id=f"videos/{subject}/{name}",
            domain=subject,
        )


def _mvbench(part: Part) -> Iterator[Question]:
    """MVBench: twenty temporal tasks, on clips from eleven sources."""

    def has(folder: str) -> bool:
        return any(f"/{folder}/" in f"/{name}" for name in part.repository.files)

    folder = MVBENCH_FOLDERS[part.name]
    if folder in MVBENCH_CONVERTED and has(MVBENCH_CONVERTED[folder]) and not has(folder):
        folder = MVBENCH_CONVERTED[folder]
    for number, row in enumerate(part.rows):
        options, answer = row.texts("candidates"), row.text("answer")
        if answer not in options[: len(ascii_uppercase)]:
            raise row.error(f"the answer {answer!r} is not among its candidates.")
        yield Question(
            id=f"{part.name}-{number}",
            question=row.text("question"),
            answer=ascii_uppercase[options.index(answer)],
            options=options,
            video_id=f"{folder}/{row.text('video')}",
            task=part.name,
            start=row.seconds("start") if folder in MVBENCH_BOUNDED else None,
            end=row.seconds("end") if folder in MVBENCH_BOUNDED else None,
        )


def _tempcompass(part: Part) -> Iterator[Question]:
    """TempCompass: clips that differ only in time, asked about in four ways."""
    seen: Counter[str] = Counter()
    for row in chain.from_iterable(map(_flattened, part.rows)):
        video, dim = row.text("video_id"), row.text("dim")
        options: tuple[str, ...]
        if part.name == "yes_no":
            text, options, answer = row.text("question"), (), row.yes_or_no("answer")
        else:
            text, options, answer = _choice(row)
        group = f"{part.name}-{video}-{dim}"
        seen[group] += 1
        yield Question(
            id=f"{group}-{seen[group]}",
            question=CAPTIONING if part.name == "captioning" else text,
            answer=answer,
            options=options,
            video_id=f"videos/{video}.mp4",
            task=part.name,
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
        raise row.error(f"the answer {row.text('answer')!r} is not an option in its question.")
    return text, tuple(option[3] for option in found), ascii_uppercase[labels.index(label)]


def _flattened(row: Row) -> Iterator[Row]:
    """The Hub has flat rows; the authors' own files nest them as video, then dim, then a list."""
    if not all(isinstance(dims, dict) for dims in row.columns.values()):
        yield row
        return
    for video, dims in row.columns.items():
        for dim, entries in dims.items():
            for entry in entries if isinstance(entries, list) else [entries]:
                inner = as_row(entry, f"{row.place}, {video}, {dim}")
                yield Row({**inner.columns, "video_id": video, "dim": dim}, inner.place)


def _videomme(part: Part) -> Iterator[Question]:
    """Video-MME: videos from seconds to an hour long. Its subtitles are not used."""
    for row in part.rows:
        yield Question(
            id=row.text("question_id"),
            question=row.text("question"),
            answer=row.letter(row.text("answer"), row.options()),
            options=row.options(),
            video_id=f"data/{row.text('videoID')}.mp4",
            task=row.text("task_type"),
            domain=row.text("domain"),
            extra={"duration": row.text("duration"), "sub_category": row.optional("sub_category")},
        )


def _videohallucer(part: Part) -> Iterator[Question]:
    """VideoHallucer: pairs of a basic and a hallucinated yes/no question."""
    for number, row in enumerate(part.rows):
        pair = f"{part.name}-{number}"
        halves = {role: row.inner(role) for role in ("basic", "hallucination")}
        # Without the subset, because subsets reuse each other's videos.
        cluster = min(half.text("video") for half in halves.values())
        for role, half in halves.items():
            yield Question(
                id=f"{pair}-{role}",
                question=half.text("question"),
                answer=half.yes_or_no("answer"),
                video_id=f"{part.name}/videos/{half.text('video')}",
                task=part.name,
                extra={"pair": pair, "role": role, "cluster": cluster},
            )


_ALL = (
    Benchmark(
        name="vsibench",
        hub_ids=("nyu-visionx/VSI-Bench",),
        convert=_vsibench,
        parts=("full",),
        other_parts=("debiased", "pruned"),
        tables=("{part}/test*", "test_{part}.*"),
        whole_tables=("test.*", "test-*", "data/test*", "test_*.parquet"),
    ),
    Benchmark(
        name="videommmu",
        hub_ids=("lmms-lab/VideoMMMU", "lmms-eval/VideoMMMU"),
        convert=_videommmu,
        parts=("Perception", "Comprehension", "Adaptation"),
        unique_file_names=True,
    ),
    Benchmark(
        name="mmvu",
        hub_ids=("yale-nlp/MMVU", "lmms-lab/MMVU", "lmms-eval/MMVU"),
        convert=_mmvu,
        split="validation",
    ),
    Benchmark(
        name="mvbench",
        hub_ids=("OpenGVLab/MVBench",),
        convert=_mvbench,
        parts=tuple(MVBENCH_FOLDERS),
        split="train",
        tables=("json/{part}.*", "{part}/{split}*", "{part}.*"),
        withheld={
            "nturgbd": "the repository no longer holds the NTU RGB+D clips of fine_grained_pose. "
            "Ask the ROSE Lab, which publishes that dataset, for them."
        },
    ),
    Benchmark(
        name="tempcompass",
        hub_ids=("lmms-lab/TempCompass", "lmms-eval/TempCompass"),
        convert=_tempcompass,
        parts=("multi-choice", "yes_no", "caption_matching", "captioning"),
        tables=("{part}/{split}*", "{part}.*", "questions/{part}.*"),
        unique_file_names=True,
    ),
    Benchmark(
        name="videomme",
        hub_ids=("lmms-lab/Video-MME", "lmms-eval/Video-MME"),
        convert=_videomme,
        parts=("videomme",),
        whole_tables=("videomme/test*", "test.*", "test-*"),
        unique_file_names=True,
    ),
    Benchmark(
        name="videohallucer",
        hub_ids=("ColorfulAI/VideoHallucer",),
        convert=_videohallucer,
        parts=(
            "object_relation",
            "temporal",
            "semantic_detail",
            "external_factual",
            "external_nonfactual",
        ),
        other_parts=("interaction", "fact_detect"),
        tables=("{part}/{part}.*", "{part}.*", "*/{part}/{part}.json"),
    ),
)
BENCHMARKS = {benchmark.name: benchmark for benchmark in _ALL}
