"""A method as it applies to one prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.method import PLAIN
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.variant import Variant


@dataclass(frozen=True)
class Plan:
    """Every setting is decided here, and nothing has run yet."""

    prompt: Prompt
    method: BaseMethod = PLAIN
    variants: Mapping[str, Variant] = field(default_factory=dict)
    closed: Prompt | None = None
    """If there is one, a generated reply opens with its best label, and is plain after that."""
    rule: str | None = None
    """The name of what runs, if the method reads the question. Its verdict may name another."""

    @property
    def mixes_every_token(self) -> bool:
        return bool(self.variants) and self.closed is None
