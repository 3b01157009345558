"""Score replies to OmniVCHall with datasets and evaluate. Put your model in place of `reply`."""

import datasets
import evaluate

import tricd_hf  # noqa: F401 (makes the two names below known)


def reply(row: dict) -> str:
    """A stand-in that never looks at the video."""
    return "The answer is C." if row["options"] else "No."


test = datasets.load_dataset("omnivchall", split="test")  # videos=True fetches the videos too
result = evaluate.load("omnivchall_acc").compute(
    predictions=[reply(row) for row in test],
    references=test["answer"],
    options=test["options"],
    tasks=test["task"],
    adversarial=test["adversarial"],
)
for name, figures in {"all": result, **result["by_task"], **result["by_adversarial"]}.items():
    print(f"{name}: {figures['accuracy']:.1%} of {figures['total']:,}")
