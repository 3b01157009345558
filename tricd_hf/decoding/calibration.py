"""What `tricd calibrate` writes, and how it turns an unsure answer into "Not sure".

Nothing here imports torch, so that a report can apply it to stored logits and start at once.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, field_validator

from tricd_hf import defaults
from tricd_hf.errors import TriCDError, validating, warn_once
from tricd_hf.files import user_path, write_json
from tricd_hf.methods.formula import probabilities
from tricd_hf.methods.prompt import DEFAULT_TEMPLATE, Prompt, as_evaluated, check_template
from tricd_hf.records import changed_settings, read_record, shared
from tricd_hf.text.words import as_words

if TYPE_CHECKING:
    from tricd_hf.decoding.answer import Answer

FORMAT_VERSION = 1
CLOSE_CALL = "This is a close call"
NOT_SURE = "Not sure"
SHOWN = ("model", "revision", "frames", "fps", "max_pixels", "sampling", "prompt")
"""The settings of a run that decide what the model is shown, and that a calibration records."""


class Correction(BaseModel):
    """The corrected logits are `scale * (logits + offsets)`.

    Args:
        offsets: One for each label that the runs had, such as "yes" or "A".
        scale: The inverse of a temperature. It lets one threshold serve several rules.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    offsets: dict[str, float] = {}
    scale: float = Field(default=1.0, gt=0)

    def probabilities(self, labels: Sequence[str], logits: np.ndarray) -> np.ndarray:
        offsets = {label.lower(): value for label, value in self.offsets.items()}
        return probabilities(self.scale * (logits + [offsets.get(a.lower(), 0) for a in labels]))


class Calibration(BaseModel):
    """Corrects one method's label probabilities, and abstains where the best is too low.

    ```python
    wrapped = TriCD(model, processor, method="auto", calibration="calibration.json")
    wrapped.ask("clip.mp4", "Is there a dog?").abstained
    ```

    Args:
        model: With the other fields that `SHOWN` names, the runs' settings.
        method: The only method that it applies to.
        threshold: An answer with a lower probability abstains.
        corrections: One for each rule that the method ran, or one under the method's name.
        method_settings: The method as the runs recorded it.
        max_error: The share of wrong answers that the threshold was chosen to stay under.
        fitted_on: The number of questions and videos, and the cross-fitted figures.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    model: str
    revision: str | None = None
    frames: int | None = None
    fps: float | None = None
    max_pixels: int | None = None
    sampling: str = defaults.SAMPLING
    prompt: str = DEFAULT_TEMPLATE
    method: str
    threshold: float = Field(ge=0, le=1)
    max_error: float = Field(gt=0, lt=1)
    corrections: dict[str, Correction] = {}
    method_settings: dict[str, Any] = {}
    fitted_on: dict[str, Any] = {}

    _check_prompt = field_validator("prompt")(check_template)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        file, cure = user_path(path), "Make one with `tricd calibrate`."
        with validating(file, cure):
            return cls.model_validate(read_record(file, FORMAT_VERSION, cure))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_json(user_path(path), shared(self.model_dump()))

    def other_settings(
        self, settings: Mapping[str, Any], method_settings: Mapping[str, Any] | None = None
    ) -> list[str]:
        """Each setting that was another in the runs, with both its values.

        Args:
            settings: Any of those that `SHOWN` names.
            method_settings: The method as a run would record it.
        """
        then = {name: getattr(self, name) for name in SHOWN} | self.method_settings
        then.setdefault("method_revision", 1)
        now = {name: settings[name] for name in SHOWN if name in settings}
        now |= method_settings or {}
        if self.revision and self.revision == settings.get("revision"):
            del then["model"]  # The same weights may lie anywhere, under any name.
        return [
            f"{name} {shared(then[name], name)!r} (now {shared(now[name], name)!r})"
            for name in changed_settings(then, now, "revision")
            if name in then
        ]

    def differences(
        self, settings: Mapping[str, Any], method_settings: Mapping[str, Any] | None = None
    ) -> list[str]:
        """A warning if there are `other_settings`; else nothing."""
        if not (other := self.other_settings(settings, method_settings)):
            return []
        return [f"The calibration was made with {', '.join(other)}, so its error may not hold."]

    def prompt_for(self, prompt: Prompt) -> Prompt:
        """A yes/no or multiple-choice question as the runs asked it. Any other stays as it is."""
        form = as_words(None).form_of(prompt.question, prompt.labels)
        return as_evaluated(prompt, form, self.prompt) or prompt

    def probabilities(
        self, rule: str | None, labels: Sequence[str], mixed: ArrayLike, original: ArrayLike
    ) -> np.ndarray:
        """The corrected probabilities, from logits that are shaped [..., labels]."""
        for warning in self._lacks(rule):
            warn_once(warning)
        correction = self.corrections.get(rule or self.method, Correction())
        return correction.probabilities(labels, without_cut_off(mixed, original))

    def _lacks(self, rule: str | None) -> list[str]:
        if not self.corrections or (rule := rule or self.method) in self.corrections:
            return []
        return [f"The calibration saw no question of the rule {rule}, so its error may not hold."]

    def apply(
        self, answer: "Answer", settings: Mapping[str, Any], method_settings: Mapping[str, Any]
    ) -> "Answer":
        """This method's answer to what `prompt_for` returned, corrected. A text stays as it is.

        Args:
            settings: As for `other_settings`, like `method_settings`. What differs becomes a note.
        """
        if answer.generated or not answer.probabilities:
            return answer
        notes = [note for note in answer.notes if not note.startswith(CLOSE_CALL)]
        for warning in self.differences(settings, method_settings):
            warn_once(warning)
            notes.append(warning)
        labels = list(answer.probabilities)
        shares = self.probabilities(answer.rule, labels, answer.mixed, answer.logits["original"])
        abstained = bool(shares.max() < self.threshold)
        return replace(
            answer,
            text=NOT_SURE if abstained else labels[shares.argmax()],
            probabilities=dict(zip(labels, shares.tolist(), strict=True)),
            abstained=abstained,
            notes=(*notes, *self._lacks(answer.rule)),
        )


CalibrationLike = Calibration | str | os.PathLike[str] | None


def as_calibration(value: CalibrationLike, methods: Collection[str]) -> Calibration | None:
    """Load it if it is a path, and refuse it unless its method is among `methods`."""
    if value is None:
        return None
    calibration = value if isinstance(value, Calibration) else Calibration.load(value)
    if calibration.method not in methods:
        raise TriCDError(
            f"The calibration applies only to the method {calibration.method}, not to "
            f"{', '.join(methods)}. Choose that method, or calibrate the one that you use."
        )
    return calibration


def without_cut_off(mixed: ArrayLike, original: ArrayLike) -> np.ndarray:
    """`mixed`, where a label that was cut off lies as far below the best as in `original`.

    At -inf, no offset could bring it back, and all such answers would seem equally sure.
    """
    mixed, original = np.asarray(mixed, dtype=float), np.asarray(original, dtype=float)
    gap = original - original.max(-1, keepdims=True)
    return np.where(np.isfinite(mixed), mixed, mixed.max(-1, keepdims=True) + gap)
