"""The learning curves."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tricd_hf.files import replacing
from tricd_hf.training.trainer import History


def draw_curves(path: Path, history: History, best_epoch: int, plain_accuracy: float) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    training, validation = figure.subplots(1, 2)
    epochs = range(1, len(history) + 1)
    training.plot(epochs, [epoch["training_reward"] for epoch in history], marker=".")
    training.set_title("Mean reward in training (-1 to 1)")
    accuracies = [epoch["validation_accuracy"] for epoch in history]
    validation.plot(epochs, accuracies, marker=".", label="policy")
    validation.axhline(plain_accuracy, color="grey", linestyle="--", label="plain decoding")
    validation.plot(best_epoch, accuracies[best_epoch - 1], "o", label="kept")
    validation.set_title("Accuracy on validation")
    validation.yaxis.set_major_formatter(PercentFormatter(1))
    validation.legend()
    for axes in (training, validation):
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)
