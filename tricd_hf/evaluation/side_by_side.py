"""Questions without a known answer about one video, answered by several methods."""

from collections.abc import Sequence
from pathlib import Path

from tricd_hf.decoding import answering
from tricd_hf.decoding.answering import Answer
from tricd_hf.decoding.illustration import negative_row, saliency_rows
from tricd_hf.decoding.methods import Method
from tricd_hf.decoding.prompts import free_question
from tricd_hf.decoding.session import Session
from tricd_hf.evaluation.local import LocalModel
from tricd_hf.files import replacing
from tricd_hf.video.picture import contact_sheet
from tricd_hf.video.reading import Video


class SideBySide:
    def __init__(self, model: LocalModel, video: Video) -> None:
        self._model = model
        self._video = video
        self._sessions: dict[bool, Session] = {}

    def ask(self, question: str, options: Sequence[str] = ()) -> dict[str, Answer]:
        """Each method's answer."""
        text, labels = free_question(question, options)
        longest = self._model.settings.max_new_tokens
        assert longest is not None
        answers = {}
        for name, recipe in self._model.recipes.items():
            session = self._session(recipe.method.sees_video)
            if labels:
                ((answers[name],),) = answering.choose(session, [(text, labels)], [recipe])
            else:
                answers[name] = answering.write(session, text, recipe, longest)
        return answers

    def draw(self, method: Method, path: Path) -> None:
        """The frames, the negative frames and both saliency maps."""
        video = self._session(True).video
        assert video is not None
        rows = {"frames": video.frames} | negative_row(video, method) | saliency_rows(video, method)
        height, width = self._video.frames.shape[1:3]
        with replacing(path) as scratch:
            contact_sheet(rows, width / height).save(scratch)

    def _session(self, sees_video: bool) -> Session:
        if sees_video not in self._sessions:
            model, video = self._model, self._video if sees_video else None
            self._sessions[sees_video] = Session(model.family, video, model.settings.max_pixels)
            answering.prepare(self._sessions[sees_video], list(model.recipes.values()))
        return self._sessions[sees_video]
