"""What the package knows about particular models."""

from functools import cache
from pathlib import Path

from tricd_hf import defaults
from tricd_hf.policy.policy import TriCDPolicy

FOLDER = Path(__file__).with_name("weights")
DEFAULT_POLICIES: dict[str, str] = {}
"""Model id -> the folder, within FOLDER, that `policy="auto"` loads."""
FIXED_TOOLS_CHOSEN_FOR: frozenset[str] = frozenset({defaults.MODEL})
"""The models on whose validation questions the default tools were chosen."""


@cache
def shipped_policy(model_name: str) -> TriCDPolicy | None:
    if model_name not in DEFAULT_POLICIES:
        return None
    return TriCDPolicy.from_pretrained(FOLDER / DEFAULT_POLICIES[model_name])
