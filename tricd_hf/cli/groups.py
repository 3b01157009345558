"""Lets a command take a dataclass of flags as one parameter."""

import functools
from collections.abc import Callable
from dataclasses import field, fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

from typer import Option


def flag(help: str, *names: str, default: Any = None, shown: str = "", **options: Any) -> Any:
    """A field of a group.

    Args:
        help: With `names` and `options`, as for typer's `Option`.
        shown: What the help gives as the default, if not `default` itself.
    """
    option = Option(*names, help=help, show_default=shown or True, **options)
    return field(default=default, metadata={"option": option})


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and hand `command` the dataclass.

    A parameter of the type `Annotated[Group, test]` offers only the flags whose names pass.
    """
    groups: dict[str, Any] = {}
    flat = []
    for parameter in signature(command).parameters.values():
        group, *tests = get_args(parameter.annotation) or [parameter.annotation]
        if not is_dataclass(group):
            flat.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
            continue
        offered = [each for each in fields(group) if all(test(each.name) for test in tests)]
        groups[parameter.name] = group, offered
        for each in offered:
            kind = Annotated[each.type, each.metadata["option"]] if each.metadata else each.type
            flat.append(
                Parameter(each.name, Parameter.KEYWORD_ONLY, default=each.default, annotation=kind)
            )

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, (group, offered) in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in offered})
        command(**values)

    vars(run).update(__signature__=Signature(flat))
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
