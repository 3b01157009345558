"""What the package knows about particular models."""

from functools import cache

from tricd_hf import defaults
from tricd_hf.policy.policy import TriCDPolicy
from tricd_hf.policy.storage import SHIPPED

DEFAULT_POLICIES: dict[str, str] = {}
"""Model id -> the folder, within SHIPPED, that `policy="auto"` loads. None qualifies: the one
that ships does not help on real footage."""
FIXED_TOOLS_CHOSEN_FOR: frozenset[str] = frozenset({defaults.MODEL})
"""The models on whose validation questions the default tools were chosen."""


@cache
def shipped_policy(model_name: str) -> TriCDPolicy | None:
    if model_name not in DEFAULT_POLICIES:
        return None
    return TriCDPolicy.from_pretrained(SHIPPED / DEFAULT_POLICIES[model_name])
