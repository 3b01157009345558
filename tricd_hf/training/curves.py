"""The learning curves."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tricd_hf.files import replacing
from tricd_hf.training.results import PLAIN


def draw_curves(path: Path, record: dict[str, Any]) -> None:
    """Draw the reward and the accuracy of each epoch. `record` is a policy's `config.training`."""
    history, best_epoch = record["history"], record["best_epoch"]
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    training, validation = figure.subplots(1, 2)
    epochs = range(1, len(history) + 1)
    training.plot(epochs, [epoch["training_reward"] for epoch in history], marker=".")
    training.set_title("Mean reward in training (-1 to 1)")
    accuracies = [epoch["validation_accuracy"] for epoch in history]
    validation.plot(epochs, accuracies, marker=".", label="policy")
    plain = record["validation"]["methods"][PLAIN]["accuracy"]
    validation.axhline(plain, color="grey", linestyle="--", label="plain decoding")
    validation.plot(best_epoch, accuracies[best_epoch - 1], "o", label="kept")
    validation.set_title("Accuracy on validation")
    validation.yaxis.set_major_formatter(PercentFormatter(1))
    validation.legend()
    for axes in (training, validation):
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
