"""One video before a model, for the commands that put questions to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tricd_hf.cli.model_flags import DecodingFlags, ModelFlags, PartFlags
from tricd_hf.files import replacing

if TYPE_CHECKING:
    from tricd_hf.decoding.answer import Answer
    from tricd_hf.methods.prompt import Prompt


class OpenVideo:
    """A video, with the driver and the methods that the flags name.

    The video is opened first, so that a bad file is found before torch is even imported.
    """

    def __init__(
        self,
        source: str | Path | bytes,
        model: ModelFlags,
        decoding: DecodingFlags = DecodingFlags(),  # noqa: B008 - frozen
        part: PartFlags = PartFlags(),  # noqa: B008 - frozen
        methods: Sequence[str] = (),
        endpoint: str | None = None,
        calibration: Path | None = None,
    ) -> None:
        from tricd_hf.video.sources import open_video

        settings = model.settings(
            max_new_tokens=decoding.max_new_tokens,
            generate=True,
            endpoint=endpoint,
            may_search=True,
        )
        opened = open_video(source)

        from tricd_hf.decoding.calibration import as_calibration
        from tricd_hf.driver.driver import Driver

        self.resolvers = decoding.resolvers(model, methods)
        loaded = as_calibration(calibration, methods)
        self.driver = Driver.load(settings, self.resolvers, device=model.device, calibration=loaded)
        self.footage = self.driver.footage(opened, part.start, part.end)

    def ask(self, prompt: "Prompt") -> dict[str, "Answer"]:
        """Each method's answer."""
        answers = self.driver.ask(self.footage, [(prompt, each) for each in self.resolvers])
        return {each.method.name: a for each, a in zip(self.resolvers, answers, strict=True)}

    def draw(self, prompt: "Prompt", answers: Mapping[str, "Answer"], path: Path) -> None:
        """The frames, those that each answer's method edited, and the saliency that TriCD sees."""
        from tricd_hf.methods.illustration import perturbed_rows, saliency_rows
        from tricd_hf.video.picture import contact_sheet

        frames = self.driver.frames_for(self.footage, (prompt, self.resolvers[-1]))
        shown = frames.video if frames else self.footage.video
        with self.driver.model.open(shown) as backend:
            rows = {"frames": backend.video.frames}
            for answer in (answer for name, answer in answers.items() if name != "plain"):
                rows |= perturbed_rows(backend.video, answer.views)
                if answer.method.takes_policy:
                    rows |= saliency_rows(backend.video, answer.method.saliency_model)
        height, width = shown.frames.shape[1:3]
        with replacing(path) as scratch:
            contact_sheet(rows, width / height).save(scratch)
