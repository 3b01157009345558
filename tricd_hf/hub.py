"""Fetching from the Hub and uploading to it, with each failure told as a cause and a cure."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tricd_hf.errors import MissingFileError, TriCDError, import_extra
from tricd_hf.files import digest

_SAMPLES, _SAMPLE_BYTES = 256, 4096
_NO_NETWORK = {"LocalEntryNotFoundError", "OfflineModeIsEnabled", "ConnectError", "ConnectTimeout"}
_NOT_FOUND = {"RepositoryNotFoundError", "RevisionNotFoundError", "HFValidationError"}
_WHOLE_CHECKPOINT = "Copy or download the whole checkpoint again, in safetensors."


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
def explained(name: str, *also: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong while `name` is downloaded or read into a `TriCDError`.

    `also` are further errors that, in this block, can only mean a fault in its files.
    """
    try:
        yield
    except Exception as error:
        kinds = _kinds_of(error)
        known = {"OSError", "SafetensorError", *_NO_NETWORK, *_NOT_FOUND}
        if isinstance(error, TriCDError) or not (kinds & known or isinstance(error, also)):
            raise
        raise _explain(name, kinds, error) from error


def load_whole(auto_class: Any, name: str, **options: Any) -> Any:
    """`from_pretrained`, but without the random weights that it puts in place of absent ones."""
    checks = {"output_loading_info": True, "ignore_mismatched_sizes": True}
    with explained(name):
        model, report = auto_class.from_pretrained(
            name, **{"use_safetensors": True, **options, **checks}
        )
    if lacking := {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}:
        raise TriCDError(
            f"{name} lacks {len(lacking):,} of the weights that its config.json describes, "
            f"such as {min(lacking)}. {_WHOLE_CHECKPOINT}"
        )
    return model


def base_model(name: str, **where: Any) -> tuple[str, dict[str, Any]]:
    """The checkpoint that `name` needs, and its Hub options. For a whole model, that is itself."""
    from transformers.utils import find_adapter_config_file

    with explained(name, ValueError):
        file = find_adapter_config_file(name, **where)
        if file is None:
            return name, where
        config = json.loads(Path(file).read_bytes())
    import_extra("peft", "adapters")
    if any(Path(name).glob("model*.safetensors")):  # transformers applies an adapter beside these.
        return name, where
    if not (base := config.get("base_model_name_or_path")):
        raise TriCDError(f"{name} names no base model. Set base_model_name_or_path in {file}.")
    return base, where | {"revision": config.get("revision"), "subfolder": ""}


def model_revision(name: str, revision: str | None = None) -> str:
    """Identify the weights that `name` stands for. An adapter's revision ends in its base's."""
    base, where = base_model(name, revision=revision)
    if base == name:
        return _revision(name, revision, "config.json")
    own = _revision(name, revision, "adapter_config.json")
    return f"{own}+{_revision(base, where['revision'], 'config.json')}"


def _revision(name: str, revision: str | None, config: str) -> str:
    """The Hub's commit, or for a folder a digest of samples spread over its files."""
    from huggingface_hub import hf_hub_download

    folder = Path(name)
    if not folder.is_dir():
        with explained(name):
            return Path(hf_hub_download(name, config, revision=revision)).parent.name
    pieces = []
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".json", ".jinja"):
            with path.open("rb") as file:
                size = path.stat().st_size
                for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(start)
                    pieces.append(file.read(_SAMPLE_BYTES))
    return f"files-{digest(b''.join(pieces))}"


def upload(
    folder: Path, repo_id: str, repo_type: str, private: bool, token: str | None = None
) -> str:
    """Returns the repository's address. What is meant to be private goes into no public one."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    api = HfApi(token=token)
    # The bases are OSError and the error of whichever HTTP library the client is built on.
    failures: tuple[type[Exception], ...] = (ValueError, *HfHubHTTPError.__bases__)
    try:
        sdk = "static" if repo_type == "space" else None
        url = api.create_repo(
            repo_id, repo_type=repo_type, private=private, exist_ok=True, space_sdk=sdk
        )
        if not private or api.repo_info(url.repo_id, repo_type=repo_type).private:
            api.upload_folder(repo_id=url.repo_id, repo_type=repo_type, folder_path=folder)
            return str(url)
    except failures as error:
        reason = str(error).strip().partition("\n")[0]
        raise TriCDError(
            f"{repo_id} could not be uploaded: {reason} "
            "Check the owner's name and the network, and run `hf auth login`."
        ) from error
    raise TriCDError(
        f"{repo_id} exists and is public. Make it private, or pass --public (private=False)."
    )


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
    if Path(name).is_file():
        return TriCDError(f"{name} is a file. Give the folder that holds the model, or a Hub id.")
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
    if Path(name).is_dir() and not getattr(error, "errno", None):
        reason = f"{reason.partition('. ')[0].rstrip(' .:')}. {_WHOLE_CHECKPOINT}"
    return TriCDError(f"Cannot load {name}: {reason}")
