"""What a run shows, in plain sentences."""

from tricd_hf.display import percent, span
from tricd_hf.evaluation.controls import OFFSETS
from tricd_hf.evaluation.stored import PLAIN
from tricd_hf.scoring.verdicts import Figures, direction, on_accuracy, on_control, on_false_yes


def verdict(summary: Figures) -> list[str]:
    methods = summary["methods"]
    gains = {name: gain for name in summary["contenders"] if (gain := methods[name]["gain"])}
    told = [name for name, gain in gains.items() if direction(gain) or name == summary["judged"]]
    sentences = [
        " ".join([_against_plain(summary, n), *on_false_yes(n, PLAIN, gains[n])]) for n in told
    ]
    if others := [name for name in gains if name not in told]:
        sentences.append(
            f"No difference from plain in accuracy is established for {', '.join(others)}."
        )
        sentences += [line for name in others for line in on_false_yes(name, PLAIN, gains[name])]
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
    start = f"So far, on {gain['total']:,} questions, " * (gain["total"] < summary["planned"])
    controls = f" {_against_controls(summary, name)}" if direction(gain) == "better" else ""
    return f"{start}{on_accuracy(name, PLAIN, gain)}{controls}"


def _against_controls(summary: Figures, name: str) -> str:
    gain = summary["methods"][name]["gain_over_offsets"]
    if gain is None:
        text = f"Without {OFFSETS}, a mere shift in its answers is not ruled out."
    else:
        beats = direction(gain) == "better"
        shift = "does not explain" if beats else "in its answers may explain"
        text = f"{on_control(OFFSETS, gain, beats)}, so a mere shift {shift} that."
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
