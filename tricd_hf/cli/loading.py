"""The model that a command's flags name, here or behind a server, and a video for it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tricd_hf.driver.settings import Settings
    from tricd_hf.evaluation.endpoint import ServedModel
    from tricd_hf.evaluation.local import LocalModel
    from tricd_hf.methods.resolver import MethodResolver
    from tricd_hf.video.reading import Video


def model_for(
    settings: "Settings", resolvers: list["MethodResolver"], device: str | None
) -> "LocalModel | ServedModel":
    from tricd_hf.evaluation.endpoint import ServedModel
    from tricd_hf.evaluation.local import LocalModel

    if settings.endpoint:
        return ServedModel(settings, resolvers)
    return LocalModel(settings, resolvers, device)


def model_and_video(
    settings: "Settings",
    source: str | Path,
    resolvers: Callable[[], list["MethodResolver"]],
    device: str | None,
) -> tuple["LocalModel | ServedModel", "Video"]:
    """The video is opened before the model is made, and decoded after.

    So a bad file is found before torch is even imported, and too many frames are never decoded.
    """
    model = cache(lambda: model_for(settings, resolvers(), device))
    video = settings.read_video(source, lambda count, size: model().check_video(count, size))
    return model(), video
