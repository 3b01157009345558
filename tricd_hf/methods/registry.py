"""The methods that are known by name."""

from typing import TypeVar

from tricd_hf.errors import TriCDError, warn_once
from tricd_hf.methods.auto import Auto
from tricd_hf.methods.base import BaseMethod
from tricd_hf.methods.blank import Blank, Checked
from tricd_hf.methods.crossed import Crossed
from tricd_hf.methods.paper import PAPER_METHODS
from tricd_hf.methods.rivals import Rivals

AnyMethod = TypeVar("AnyMethod", bound=BaseMethod)

# Users' programs may have taken these names before we did, so a user's method replaces ours.
_REPLACEABLE = (Auto(), Crossed(), Rivals(), Blank(), Checked())
METHODS: dict[str, BaseMethod] = {each.name: each for each in (*PAPER_METHODS, *_REPLACEABLE)}


def register_method(method: AnyMethod) -> AnyMethod:
    """Make a method known by its name, to `method=` and to `--method`.

    ```python
    register_method(Method("only-blur", alpha_positive=0, tools=["blur"]))
    ```

    Args:
        method: Its name must not be that of one of the paper's methods.
    """
    if not isinstance(method, BaseMethod):
        raise TriCDError(f"register_method takes a Method, not {method!r}.")
    if any(method.name == own.name for own in PAPER_METHODS):
        raise TriCDError(f"{method.name!r} is a built-in method. Give yours another name.")
    # The name becomes a file name in a run folder.
    if not method.name.replace("-", "").replace("_", "").isalnum():
        raise TriCDError(f"A method's name may hold letters, digits, - and _, not {method.name!r}.")
    if any(METHODS.get(method.name) is own for own in _REPLACEABLE):
        warn_once(f"Your method {method.name!r} replaces the built-in one of that name.")
    METHODS[method.name] = method
    return method


def as_method(method: str | BaseMethod) -> BaseMethod:
    if isinstance(method, BaseMethod):
        return method
    if method not in METHODS:
        raise TriCDError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[method]
