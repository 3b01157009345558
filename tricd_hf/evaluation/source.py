"""Loading the questions of a run, with their videos."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tricd_hf.data.benchmarks.protocol import SUITE
from tricd_hf.data.question import Question
from tricd_hf.data.sources import NAMED_SETS, load_questions
from tricd_hf.errors import TriCDError
from tricd_hf.evaluation.jobs import require_videos
from tricd_hf.evaluation.processes import Processes
from tricd_hf.progress import note


@dataclass(frozen=True)
class Source:
    """Where the questions come from."""

    questions: str
    allow_missing: bool = False
    require_answers: bool = True
    split: str = "test"
    limit: int | None = None
    data_dir: Path | None = None
    references: Path | None = None

    def load(self) -> list[Question]:
        """One process fetches the videos for all."""
        return Processes().on_main(self._load)

    def load_suite(self) -> tuple[dict["Source", list[Question]], dict[str, str]]:
        """The questions of each of the seven benchmarks, and why any had to be left out."""
        root, loaded, skipped = self.data_dir, {}, {}
        for name in SUITE:
            # A clone is named like its repository, such as VSI-Bench.
            inside = root.glob("*/") if root else ()
            clones = [path for path in inside if re.sub(r"[-_ ]", "", path.name.lower()) == name]
            one = replace(self, questions=name, data_dir=root and min(clones, default=root / name))
            try:
                loaded[one] = one.load()
            except TriCDError as error:
                skipped[name] = str(error)
                note(f"Leaving out {name}: {error}")
        if not loaded:
            raise TriCDError("None of the seven benchmarks could be loaded, for the reasons above.")
        return loaded, skipped

    def _load(self) -> list[Question]:
        selection = asdict(self)
        del selection["allow_missing"]
        questions = load_questions(selection.pop("questions"), videos=True, **selection)
        if self.split != "test" and self.questions.lower() not in NAMED_SETS:
            note(f"--split has no effect on a file: all of {self.questions} is used.")
        if not self.allow_missing:
            require_videos(questions, ", or pass --allow-missing to count their questions as wrong")
        return questions
