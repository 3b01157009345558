import contextlib
import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from tricd_hf.errors import warn_once

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # Else `load_dataset` reports each call to a server.
REFERENCE_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """Real data that the project may not contain. Tests that need it skip without it."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return REFERENCE_DATA


@pytest.fixture(scope="session", autouse=True)
def _own_assets(tmp_path_factory):
    """Searches keep their indexes out of the user's cache."""
    with mock.patch("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path_factory.mktemp("assets")):
        yield


@pytest.fixture(autouse=True)
def _fresh_warnings():
    warn_once.cache_clear()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def tricd():
    """Run the command line in this process: `tricd("score", path, answers, "--json").json`."""
    from tricd_hf.cli.app import main

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["tricd", *map(str, arguments)]),
            mock.patch.dict("os.environ", COLUMNS="200"),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as stop,
        ):
            main()
        return Outcome(stop.value.code or 0, out.getvalue(), err.getvalue())

    return run


@dataclass
class Tiny:
    model: Path
    dino: Path

    @property
    def flags(self):
        return ["--model", self.model, "--saliency-model", self.dino, "--dtype", "float32"]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A saved random-weight model and saliency model, for commands."""
    from tests.tiny_models import save_tiny_dino, save_tiny_model

    folder = tmp_path_factory.mktemp("tiny")
    return Tiny(save_tiny_model("smolvlm", folder / "model"), save_tiny_dino(folder / "dino"))
