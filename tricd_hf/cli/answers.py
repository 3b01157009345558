"""Several methods' answers to one question, as a table, as JSON or as a picture."""

from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from tricd_hf.decoding.answer import Answer
from tricd_hf.display import TextTable, clock, percent
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.footage import Footage
from tricd_hf.files import replacing
from tricd_hf.methods.illustration import perturbed_rows, saliency_rows
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.progress import working
from tricd_hf.video.picture import contact_sheet

MOST_QUESTIONS = 4


class SideBySide:
    """Puts `prompt` about `footage` to each method, of which plain is the first."""

    def __init__(
        self, driver: Driver, resolvers: Sequence[MethodResolver], footage: Footage, prompt: Prompt
    ) -> None:
        self.driver, self.footage, self.prompt = driver, footage, prompt
        self.tasks = [(prompt, resolver) for resolver in resolvers]
        with working("Answering"):
            answers = driver.ask(footage, self.tasks)
        self.answers = {r.method.name: a for r, a in zip(resolvers, answers, strict=True)}

    def to_dict(self) -> dict[str, Any]:
        """It leads with the first method after plain."""
        settings = ("beta", "alpha_positive", "alpha_negative")
        methods = {
            name: {"answer": a.text, **a.to_dict(), **{key: getattr(a, key) for key in settings}}
            for name, a in self.answers.items()
        }
        return list(methods.values())[:2][-1] | {
            "plain_answer": self.answers["plain"].text,
            "plain_probabilities": self.answers["plain"].probabilities,
            "methods": methods,
        }

    def table(self) -> TextTable:
        given = self.answers.values()
        options = dict(zip(ascii_uppercase, self.prompt.options, strict=False))
        rows = [["answer", *map(_marked, given)]]
        for label in dict.fromkeys(label for answer in given for label in answer.probabilities):
            shares = (percent(answer.probabilities.get(label)) for answer in given)
            rows.append([f"{label}. {options[label]}" if options else label, *shares])
        # Only the paper's methods have tools and a beta of their own.
        details: dict[str, list[Any]] = {
            "rule": [answer.rule for answer in given],
            "tools": [not answer.rule and ", ".join(answer.tools) for answer in given],
            "beta": [_is_weighted(answer) and f"{answer.beta:.2f}" for answer in given],
        }
        for name, cells in details.items():
            if any(cells):
                rows.append([name, *(cell or "-" for cell in cells)])
        return TextTable(["", *self.answers], [rows], is_prose=True)

    def explanations(self) -> list[str]:
        """The first few other questions that each method asked, and all notes."""
        lines = []
        for name, answer in self.answers.items():
            if answer.reasoning:
                lines.append(f"{name} reasoned: {answer.reasoning}")
            if answer.checked:
                lines.append(f"{name}: {answer.checked.summary}")
            asked = {
                " ".join(text.split()): None
                for b, text in answer.questions.items()
                if b in answer.margins and not b.startswith("unrelated")
            }
            lines += [f"{name} also asked: {text}" for text in list(asked)[:MOST_QUESTIONS]]
            if len(asked) > MOST_QUESTIONS:
                lines.append("--json has its other questions, and their margins.")
        return lines + self.remarks()

    def remarks(self) -> list[str]:
        """The frames' times and the notes, each once, with the methods that it concerns."""
        owners: dict[str, list[str]] = {}
        for name, answer in self.answers.items():
            seen = [f"Saw frames at {', '.join(map(clock, answer.times))}."] if answer.times else []
            for remark in (*seen, *answer.notes):
                owners.setdefault(remark, []).append(name)
        return [f"{', '.join(names)}: {remark}" for remark, names in owners.items()]

    def draw(self, path: Path) -> None:
        """The frames, those that each answer's method edited, and the saliency that TriCD sees."""
        frames = self.driver.frames_for(self.footage, self.tasks[-1])
        shown = frames.video if frames else self.footage.video
        with self.driver.model.open(shown) as backend:
            rows = {"frames": backend.video.frames}
            for answer in list(self.answers.values())[1:]:
                rows |= perturbed_rows(backend.video, answer.views)
                if answer.method.takes_policy:
                    rows |= saliency_rows(backend.video, answer.method.saliency_model)
        height, width = shown.frames.shape[1:3]
        with replacing(path) as scratch:
            contact_sheet(rows, width / height).save(scratch)


def _marked(answer: Answer) -> str:
    if answer.checked:
        return answer.checked.marked()
    return answer.text if answer.stopped else f"{answer.text} [cut off]"


def _is_weighted(answer: Answer) -> bool:
    return any(hasattr(view, "beta") for view in answer.views.values())
