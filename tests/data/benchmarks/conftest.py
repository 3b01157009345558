import shutil

import pytest

from tests.benchmark_stand_ins import write_suite
from tricd_hf import load_questions


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where archives are unpacked: empty for each test."""
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "assets")
    return tmp_path / "assets"


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    return write_suite(tmp_path_factory.mktemp("suite"))


@pytest.fixture
def copy_of(suite, tmp_path):
    """A stand-in that the test may damage."""
    return lambda name: shutil.copytree(suite / name, tmp_path / name)


@pytest.fixture(scope="session")
def load():
    def run(name, data_dir=None, **settings):
        return load_questions(name, data_dir=data_dir, **{"videos": True, **settings})

    return run
