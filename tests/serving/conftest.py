import pytest

from tests.serving.rig import clip, serving
from tricd_hf import TriCD


@pytest.fixture(scope="session")
def server(tiny):
    with serving(tiny.model, saliency_model=str(tiny.dino)) as running:
        yield running


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    return [clip(folder / f"{seed}.mp4", seed) for seed in range(3)]


@pytest.fixture(scope="session")
def wrap(tiny):
    """The same model in Python."""
    loaded = TriCD.from_pretrained(tiny.model, "plain", dtype="float32", device="cpu")
    return lambda method, **more: TriCD(loaded.model, loaded.processor, method, **more)
