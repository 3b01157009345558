"""A comparison in sentences. It claims a change only where a paired interval supports one."""

from collections.abc import Mapping
from typing import Any

from tricd_hf.display import gain_in_words, percent

Figures = Mapping[str, Any]


def direction(gain: Figures | None) -> str:
    """Where a change is established, "better" or "worse"; otherwise nothing."""
    if not (gain and gain.get("established")):
        return ""
    return "better" if gain["difference"] > 0 else "worse"


def on_accuracy(name: str, baseline: str, gain: Figures) -> str:
    size = f"{gain_in_words(gain)}; {gain['fixed']:,} fixed, {gain['broken']:,} broken"
    if direction(gain):
        return f"{name} is {direction(gain)} than {baseline} ({size})."
    low, high = gain["interval"]
    why = "too few videos differ" if low > 0 or high < 0 else "the difference may be chance"
    if not (gain["fixed"] or gain["broken"] or gain["difference"]):
        why = "it gets the same questions right"
    return f"{name} is not shown to differ from {baseline}: {why} ({size})."


def on_false_yes(name: str, baseline: str, gain: Figures, also_fewer: bool = False) -> list[str]:
    """A sentence if `name` gives more false "yes" answers, beyond chance; else none.

    Accuracy can rise, or stay level, while a method invents more.
    """
    change: Any = gain.get("false_yes")
    if not direction(change) or (change["difference"] < 0 and not also_fewer):
        return []
    how = "more" if change["difference"] > 0 else "fewer"
    return [
        f'{name} gives {how} false "yes" answers than {baseline}: {change["b"]:,} against '
        f"{change['a']:,}, of {change['total']:,} ({gain_in_words(change)})."
    ]


def on_control(control: str, gain: Figures, beats: bool) -> str:
    """The start of a sentence that follows an established gain."""
    verb = "It also beats" if beats else "But it is not shown to beat"
    return f"{verb} {control} ({gain_in_words(gain)})"


def on_descriptions(name: str, baseline: str, change: Figures) -> str:
    """`change` is what `compare_descriptions` returned."""
    own, control = change["invented_share"], change["control"]["invented_share"]
    size = f"{percent(own['b'])} of the things named against {percent(own['a'])}"
    size += f"; {gain_in_words(own)}" if own["interval"] else ""
    if not own["established"]:
        text = f"{name} is not shown to invent more or less than {baseline} ({size})."
    elif own["difference"] > 0:
        text = f"{name} invents more than {baseline} ({size})."
    else:
        beats = control["established"] and control["difference"] < 0
        further = on_control(f"{baseline}'s text cut to the same length", control, beats)
        text = f"{name} invents less than {baseline} ({size}). {further}."
    if (recall := change["recall"])["established"]:
        how = "more" if recall["difference"] > 0 else "fewer"
        text += f" It names {how} of the things that are there ({gain_in_words(recall)})."
    return text
