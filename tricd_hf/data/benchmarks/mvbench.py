"""MVBench: twenty temporal tasks, on clips from eleven sources."""

from collections.abc import Iterator
from string import ascii_uppercase

from tricd_hf.data.benchmarks.benchmark import Benchmark, Table
from tricd_hf.data.question import Question

TASKS = {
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
FOLDERS = {task: folder for folder, tasks in TASKS.items() for task in tasks}
BOUNDED = ("star/Charades_v1_480", "sta/sta_video", "tvqa/frames_fps3_hq")
CONVERTED = {
    "star/Charades_v1_480": "star/Charades_segment",
    "sta/sta_video": "sta/sta_video_segment",
    "tvqa/frames_fps3_hq": "tvqa/video_fps3_hq_segment",
    "ssv2_video": "ssv2_video_mp4",
    "nturgbd": "nturgbd_convert",
}
"""The folders of the Hub's revision `video`. Its clips are cut already, so they get no bounds."""


def _questions(table: Table) -> Iterator[Question]:
    def has(folder: str) -> bool:
        return any(f"/{folder}/" in f"/{name}" for name in table.repository.files)

    folder = FOLDERS[table.part]
    if folder in CONVERTED and has(CONVERTED[folder]) and not has(folder):
        folder = CONVERTED[folder]
    for number, row in enumerate(table.rows):
        options, answer = row.texts("candidates"), row.text("answer")
        if answer not in options[: len(ascii_uppercase)]:
            raise row.error(f"the answer {answer!r} is not among its candidates.")
        yield Question(
            id=f"{table.part}-{number}",
            question=row.text("question"),
            answer=ascii_uppercase[options.index(answer)],
            options=options,
            video_id=f"{folder}/{row.text('video')}",
            task=table.part,
            start=row.seconds("start") if folder in BOUNDED else None,
            end=row.seconds("end") if folder in BOUNDED else None,
        )


load = Benchmark(
    name="mvbench",
    hub_ids=("OpenGVLab/MVBench",),
    convert=_questions,
    parts=tuple(FOLDERS),
    split="train",
    tables=("json/{part}.*", "{part}/{split}*", "{part}.*"),
    withheld={
        "nturgbd": "the repository no longer holds the NTU RGB+D clips of fine_grained_pose. "
        "Ask the ROSE Lab, which publishes that dataset, for them."
    },
).load
