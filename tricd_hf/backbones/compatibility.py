"""What TriCD needs of transformers, checked before a model runs."""

import inspect

import transformers
from packaging.version import Version

from tricd_hf.errors import TriCDError

OLDEST_TRANSFORMERS, NEWEST_TESTED = "5.26", "5.27"
# TriCD calls the first two and overrides the others. Any release may change them.
PRIVATE_METHODS = {
    "_prepare_position_ids_for_generation": "inputs_tensor model_kwargs",
    "_prepare_multimodal_encoder_kwargs_for_generation": "model_kwargs",
    "_validate_generation_mode": "generation_mode generation_config generation_mode_kwargs",
    "_prepare_cache_for_generation": (
        "generation_config model_kwargs generation_mode batch_size max_cache_length"
    ),
}


def check_transformers() -> None:
    """Refuse a version that is too old, or whose private methods are not those that we know."""
    version = transformers.__version__
    if Version(version).release < Version(OLDEST_TRANSFORMERS).release:
        raise TriCDError(
            f"TriCD needs transformers {OLDEST_TRANSFORMERS} or later, and this is {version}. "
            "Run: pip install --upgrade transformers"
        )
    for name, parameters in PRIVATE_METHODS.items():
        method = getattr(transformers.GenerationMixin, name, None)
        if not method or list(inspect.signature(method).parameters)[1:] != parameters.split():
            raise TriCDError(
                f"transformers {version} has changed or removed {name}, which TriCD relies on. "
                f'Upgrade tricd_hf, or run: pip install "transformers=={NEWEST_TESTED}.*"'
            )
