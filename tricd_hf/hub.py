"""Failures to fetch a model, told as a cause and a cure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tricd_hf.errors import MissingFileError, TriCDError

_NO_NETWORK = {"LocalEntryNotFoundError", "OfflineModeIsEnabled", "ConnectError", "ConnectTimeout"}
_NOT_FOUND = {"RepositoryNotFoundError", "RevisionNotFoundError", "HFValidationError"}


def looks_like_path(name: str) -> bool:
    """Whether `name` cannot be a Hub id, or starts in a folder that is here."""
    path = Path(name)
    return (
        name.startswith((".", "~"))
        or path.is_absolute()
        or len(path.parts) > 2
        or (len(path.parts) == 2 and path.parent.is_dir())
    )


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn what goes wrong while `name` is downloaded or read into a `TriCDError`."""
    try:
        yield
    except TriCDError:
        raise
    except Exception as error:
        kinds = _kinds_of(error)
        if not kinds & {"OSError", "SafetensorError", *_NO_NETWORK, *_NOT_FOUND}:
            raise
        raise _explain(name, kinds, error) from error


def _kinds_of(error: BaseException | None) -> set[str]:
    """Class names along the chain of causes: transformers wraps every Hub error in an OSError."""
    if error is None:
        return set()
    own = {kind.__name__ for kind in type(error).__mro__}
    return own | _kinds_of(error.__cause__ or error.__context__)


def _explain(name: str, kinds: set[str], error: Exception) -> TriCDError:
    if "GatedRepoError" in kinds:
        return TriCDError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login`."
        )
    if not Path(name).exists():
        if looks_like_path(name):
            return MissingFileError(f"There is no folder {name}. Check the path.")
        if kinds & _NOT_FOUND:
            return TriCDError(
                f"{name} is neither a folder here nor a repository on the Hub. "
                "Check the spelling; for a private one, run `hf auth login`."
            )
        if kinds & _NO_NETWORK:
            return TriCDError(
                f"{name} is not in the cache, and the Hub cannot be reached or does not serve it. "
                "Check the name, the network and HF_HUB_OFFLINE, or give a local folder."
            )
    reason = str(error).strip().partition("\n")[0]
    return TriCDError(f"Cannot load {name}: {reason}")
