"""Typed fields as options: declaring them, listing them and checking what a user typed."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar, dataclass_transform, get_type_hints

import msgspec
from msgspec import inspect as types

from loaderbench.errors import UsageError, unknown


def option(
    help: str, *, runtime: bool = False, images: bool = False, **limits: Any
) -> msgspec.Meta:
    """Describe a field, as in `Annotated[int, option("queue depth", runtime=True, ge=1)]`.

    A runtime option does not change what `prepare` writes, so changing it converts nothing. One
    marked `images` does nothing on data without any, so `tune` then leaves it alone.
    """
    return msgspec.Meta(description=help, extra={"runtime": runtime, "images": images}, **limits)


@dataclass_transform(kw_only_default=True)
class Configurable:
    """A class whose annotated fields are its options."""

    def __init_subclass__(cls) -> None:
        # A subclass that only changes a default, as in `workers = 4`, keeps the option's type.
        for base in filter(dataclasses.is_dataclass, cls.__bases__):
            for name, inherited in options_of(base).items():
                if name in vars(cls):
                    cls.__annotations__.setdefault(name, inherited.type)
        dataclasses.dataclass(kw_only=True, eq=False)(cls)


C = TypeVar("C", bound=Configurable)


@dataclasses.dataclass(frozen=True)
class Option:
    name: str
    type: Any
    default: Any
    help: str
    runtime: bool
    images: bool
    choices: tuple[Any, ...]


def describe(name: str, hint: Any, default: Any) -> Option:
    info = types.type_info(hint)
    text, marks = "", {"runtime": False, "images": False}
    if isinstance(info, types.Metadata):
        text = (info.extra_json_schema or {}).get("description", "")
        marks |= info.extra or {}
        info = info.type
    choices = info.values if isinstance(info, types.LiteralType) else ()
    return Option(name, hint, default, text, marks["runtime"], marks["images"], choices)


def options_of(cls: type[Any]) -> dict[str, Option]:
    hints = get_type_hints(cls, include_extras=True)
    options = {f.name: describe(f.name, hints[f.name], f.default) for f in dataclasses.fields(cls)}
    # Declared again as a plain `workers: int = 4`, an option keeps its meaning.
    for base in filter(dataclasses.is_dataclass, cls.__bases__):
        for name, inherited in options_of(base).items():
            if not options[name].help and inherited.help:
                options[name] = dataclasses.replace(inherited, default=options[name].default)
    return options


def checked(owner: str, options: Mapping[str, Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` converted to the options' types, or an error that names the wrong one."""
    values = {}
    for name, value in given.items():
        if name not in options:
            raise unknown(f"option of {owner}", name, options)
        try:
            values[name] = msgspec.convert(value, options[name].type, strict=False)
        except msgspec.ValidationError as error:
            if choices := options[name].choices:
                raise unknown(f"{name} for {owner}", str(value), map(str, choices)) from None
            raise UsageError(f"{owner}: {name}={value} is not valid. {error}.") from None
    return values


def configure(cls: type[C], owner: str, given: Mapping[str, Any]) -> C:
    """An instance of `cls` with the options that a user gave, which may be strings."""
    return cls(**checked(owner, options_of(cls), given))


def values_of(instance: Configurable) -> dict[str, Any]:
    names = options_of(type(instance))
    return {name: msgspec.to_builtins(getattr(instance, name), enc_hook=str) for name in names}
