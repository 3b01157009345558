"""A policy's files, in a folder or on the Hub."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from huggingface_hub import constants, snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load
from safetensors.torch import save as to_bytes
from torch import Tensor

from tricd_hf.errors import MissingFileError, TriCDError
from tricd_hf.files import json_digest, user_path, write_bytes
from tricd_hf.hub import explained, looks_like_path
from tricd_hf.policy.config import PolicyConfig

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
SHIPPED = Path(__file__).with_name("weights")
"""Its folders' names stand for them, as a Hub id does for a repository."""


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Use this in place of safetensors' `save_file`.

    That one ignores the umask, so no other user could read the file, and it reports a full disk
    as a SafetensorError, not an OSError.
    """
    data = to_bytes({name: t.cpu().contiguous() for name, t in tensors.items()}, metadata)
    write_bytes(path, data)


def saliency_note(config: PolicyConfig) -> Path:
    """Where this machine notes the folder of a policy's saliency model, which is not shared."""
    return Path(constants.HF_ASSETS_CACHE, "tricd_hf", "saliency", json_digest(config.model_dump()))


def locate(name: str | PathLike[str], revision: str | None) -> Path:
    folder = user_path(name)
    shipped = sorted(entry.name for entry in SHIPPED.iterdir())
    if not folder.exists() and name in shipped:
        folder = SHIPPED / name
    if not folder.exists():
        # A policy on the Hub always has an owner, so anything else is a mistyped path.
        if not isinstance(name, str) or "/" not in name or looks_like_path(name):
            raise MissingFileError(
                f"There is no policy at {name}. Check the path, or use one that ships: "
                f"{', '.join(shipped)}."
            )
        with explained(name):
            found = snapshot_download(name, revision=revision, allow_patterns=[CONFIG, WEIGHTS])
        folder = Path(found)
    for file in (CONFIG, WEIGHTS):
        if not (folder / file).is_file():
            raise MissingFileError(
                f"{name} has no {file}. Give the folder that `tricd train` finished writing."
            )
    return folder


def read_weights(folder: Path, expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    path = folder / WEIGHTS
    try:
        weights = load(path.read_bytes())
    except SafetensorError as error:
        raise TriCDError(f"{path} is cut off or damaged. Copy it again.") from error
    found, wanted = ({(n, t.shape) for n, t in each.items()} for each in (weights, expected))
    if unfit := found ^ wanted:
        raise TriCDError(
            f"{path} does not fit its {CONFIG}, starting at {min(unfit)[0]}. Copy both files again."
        )
    return {name: values.float() for name, values in weights.items()}
