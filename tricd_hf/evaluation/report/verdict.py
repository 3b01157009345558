"""What a run shows, in plain sentences."""

from collections.abc import Mapping
from typing import Any

from tricd_hf.display import gain_in_words, percent, span
from tricd_hf.evaluation.controls import OFFSETS
from tricd_hf.evaluation.stored import PLAIN

Figures = Mapping[str, Any]


def direction(gain: Figures | None) -> str:
    """Where a change is established, "better" or "worse"; otherwise nothing."""
    if not (gain and gain.get("established")):
        return ""
    return "better" if gain["difference"] > 0 else "worse"


def false_yes_warning(name: str, gain: Figures) -> list[str]:
    """A sentence if `name` gives more false "yes" answers than plain, beyond chance; else none.

    Accuracy can rise, or stay level, while a method invents more.
    """
    change = gain.get("false_yes")
    if not (change and change["established"] and change["difference"] > 0):
        return []
    return [
        f'{name} gives more false "yes" answers than {PLAIN}: {change["b"]:,} against '
        f"{change['a']:,}, of {change['total']:,} ({gain_in_words(change)})."
    ]


def against_control(control: str, gain: Figures, beats: bool) -> str:
    """The start of a sentence that follows an established gain over plain."""
    verb = "It also beats" if beats else "But it is not shown to beat"
    return f"{verb} {control} ({gain_in_words(gain)})"


def verdict(summary: Figures) -> list[str]:
    methods = summary["methods"]
    gains = {name: gain for name in summary["contenders"] if (gain := methods[name]["gain"])}
    told = [name for name, gain in gains.items() if direction(gain) or name == summary["judged"]]
    sentences = [
        " ".join([_against_plain(summary, name), *false_yes_warning(name, gains[name])])
        for name in told
    ]
    if others := [name for name in gains if name not in told]:
        sentences.append(
            f"No difference from plain in accuracy is established for {', '.join(others)}."
        )
        sentences += [line for name in others for line in false_yes_warning(name, gains[name])]
    sentences += [_rules(n, m["by_rule"]) for n, m in methods.items() if m["by_rule"]]
    failed = {name: methods[name]["score"]["failed"] for name in methods if name in (PLAIN, *gains)}
    if len(set(failed.values())) > 1:
        counts = ", ".join(f"{name} {count:,}" for name, count in failed.items())
        sentences.append(f"Failed questions count as wrong, and so sway these gains: {counts}.")
    if len(gains) > 1 and any(map(direction, gains.values())):
        sentences.append(
            f"The intervals do not allow for trying {len(gains)} methods, so one may clear zero "
            "by luck."
        )
    if not gains and summary["total"] == summary["planned"]:
        sentences += [
            f"{name} scores {percent(score['accuracy'])} (95% interval "
            f"{span(score['interval'], percent)})."
            for name, method in methods.items()
            if not (score := method["score"])["missing"]
        ]
    return [*sentences, *_against_blind_rule(summary)]


def _rules(name: str, by_rule: Figures) -> str:
    ran = [f"{rule} on {own['total']:,}" for rule, own in by_rule.items() if rule != PLAIN]
    if not ran:
        return f"{name} has a rule for none of these questions, so it decoded them all plainly."
    total = sum(own["total"] for own in by_rule.values())
    rest = ", and decoded the others plainly" if PLAIN in by_rule else ""
    return f"{name} ran {' and '.join(ran)} of {total:,} questions{rest}."


def _against_plain(summary: Figures, name: str) -> str:
    gain = summary["methods"][name]["gain"]
    size = f"{gain_in_words(gain)}; {gain['fixed']:,} fixed, {gain['broken']:,} broken"
    start = (
        f"So far, on {gain['total']:,} questions, " if gain["total"] < summary["planned"] else ""
    )
    if not direction(gain):
        low, high = gain["interval"]
        why = "too few videos differ" if low > 0 or high < 0 else "the difference may be chance"
        if not (gain["fixed"] or gain["broken"] or gain["difference"]):
            why = "it gets the same questions right"
        return f"{start}{name} is not shown to differ from {PLAIN}: {why} ({size})."
    controls = f" {_against_controls(summary, name)}" if direction(gain) == "better" else ""
    return f"{start}{name} is {direction(gain)} than {PLAIN} ({size}).{controls}"


def _against_controls(summary: Figures, name: str) -> str:
    gain = summary["methods"][name]["gain_over_offsets"]
    if gain is None:
        text = f"Without {OFFSETS}, a mere shift in its answers is not ruled out."
    else:
        beats = direction(gain) == "better"
        shift = "does not explain" if beats else "in its answers may explain"
        text = f"{against_control(OFFSETS, gain, beats)}, so a mere shift {shift} that."
    unbeaten = [
        control
        for control, figures in summary["controls"].items()
        if control != OFFSETS and direction(figures["gain_over_it"]) != "better"
    ]
    if unbeaten and name == summary["judged"]:
        text += f" Other controls that it is not shown to beat: {', '.join(unbeaten)}."
    return text


def _against_blind_rule(summary: Figures) -> list[str]:
    scores = [method["score"] for method in summary["methods"].values()]
    rule = scores[0]["blind"]
    if any(score["missing"] or score["interval"][0] > rule["accuracy"] for score in scores):
        return []
    return [
        f"No method is clearly above the {percent(rule['accuracy'])} of a rule that never sees "
        "the video."
    ]
