"""Finding loaders and workloads: by entry point, or in a user's file."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import platform
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from loaderbench.contracts import Loader, Workload
from loaderbench.errors import UsageError, unknown
from loaderbench.options import C, checked, configure, describe
from loaderbench.specs import Spec

CORE_LOADERS = ("torch", "ffcv", "webdataset", "datasets", "deeplake")
CORE_PACKAGES = (
    *("loaderbench", "torch", "torchvision", "numpy", "pillow"),
    *("opencv-python-headless", "opencv-python", "simplejpeg"),
)


def registered(kind: str) -> dict[str, metadata.EntryPoint]:
    """The installed entry points of a kind: "loader" or "workload"."""
    return {point.name: point for point in metadata.entry_points(group=f"loaderbench.{kind}s")}


def find(kind: str, name: str) -> Any:
    """What a name or `file.py:Name` refers to."""
    path, _, attribute = name.rpartition(":")
    if path:
        module = _import_file(Path(path))
        if not hasattr(module, attribute):
            own = (n for n, v in vars(module).items() if inspect.getmodule(v) is module)
            raise unknown(f"name in {path}", attribute, own)
        return getattr(module, attribute)
    if name.endswith(".py"):
        raise UsageError(f"Say what to take from {name}, as in {name}:Mine.")
    points = registered(kind)
    if name not in points:
        raise unknown(kind, name, points)
    return points[name].load()


def find_loader(name: str) -> type[Loader]:
    """The class of a loader, such as "webdataset": to use it, or to subclass it."""
    return _subclass(Loader, name)


def make_loader(spec: Spec) -> Loader:
    loader = configure(find_loader(spec.name), spec.name, spec.options)
    if loader.workers < 0:
        raise UsageError(
            f"{spec.name} is a dataclass, so set it up in __post_init__ and not in __init__, "
            "and call super().__post_init__() there."
        )
    return loader


def make_workload(spec: Spec) -> Workload:
    return configure(_subclass(Workload, spec.name), spec.name, spec.options)


def make_pipeline(spec: Spec) -> "functools.partial[Any]":
    """A user's function, with the spec's options as its keyword arguments."""
    function = find("loader", spec.name)
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    defaults = {p.name: p.default for p in named if p.default is not p.empty}
    options = {p.name: describe(p.name, _argument_type(p), p.default) for p in named}
    given = checked(spec.name, options, spec.options)
    given |= {name: _literal(given[name]) for name in given if options[name].type is Any}
    if lacking := [name for name in options if name not in defaults | given]:
        raise UsageError(f"{spec.name} needs a value, as in {spec.name}[{lacking[0]}=VALUE].")
    return functools.partial(function, **defaults | given)


def _argument_type(parameter: inspect.Parameter) -> Any:
    """The simple type that the annotation, or else the default, names."""
    for kind in (bool, float, int, str):
        if kind.__name__ in (parameter.annotation, getattr(parameter.annotation, "__name__", "")):
            return kind
    return type(parameter.default) if isinstance(parameter.default, int | float | str) else Any


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _subclass(base: Any, name: str) -> type[C]:
    found = find(base.__name__.lower(), name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{name} is not a subclass of loaderbench.{base.__name__}.")
    if lacking := sorted(getattr(found, "__abstractmethods__", ())):
        raise UsageError(f"{name} must define {' and '.join(lacking)}.")
    return found


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    if not path.is_file() or path.suffix != ".py":
        raise UsageError(f"There is no Python file {path}.")
    for module in list(sys.modules.values()):
        if _file_of(module) == str(path):
            return module
    # As under `python path`, the file can import its neighbours, and spawned workers can import it.
    sys.path.insert(0, str(path.parent))
    sys.path.append(str(Path.cwd()))
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_{digest(str(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _file_of(module: object) -> str:
    # Not getattr: some modules import a library on any look-up.
    return str(getattr(module, "__dict__", {}).get("__file__"))


def versions(packages: Iterable[str]) -> dict[str, str]:
    """The version of each of `packages` that is installed."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in packages)
    return {name: distribution.version for name, distribution in found if distribution}


def core_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **versions(CORE_PACKAGES)}


def missing(loader: type[Loader]) -> list[str]:
    return [
        name
        for name in loader.requires
        if name.partition(".")[0] not in sys.stdlib_module_names and not _providers(name)
    ]


def library_versions(loader: type[Loader]) -> dict[str, str]:
    return versions(package for name in loader.requires for package in _providers(name))


def _providers(name: str) -> list[str]:
    """The installed packages that have this name or a module of this name, as pillow has PIL."""
    module = name.partition(".")[0]
    if versions([name]):
        return [name]
    # Searching all packages takes a second, so first see whether there is anything to find.
    if module in sys.stdlib_module_names or not importlib.util.find_spec(module):
        return []
    return list(metadata.packages_distributions().get(module, []))


def install_command(loader: type[Loader]) -> str:
    return loader.install or f"pip install {' '.join(loader.requires)}"


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def code_digest(plugin: Any) -> str:
    """Of the files that define a class or function, and of the user's modules that they import."""
    files = {
        Path(inspect.getfile(source))
        for source in getattr(plugin, "__mro__", [plugin])
        if source.__module__ not in sys.stdlib_module_names
    }
    installed = (f"{sysconfig.get_path('stdlib')}/", f"{Path(__file__).parent}/")
    for module in list(sys.modules.values()):
        file = _file_of(module)
        own = file.endswith(".py") and not file.startswith(installed) and "-packages/" not in file
        if own and Path(file).is_file():
            files.add(Path(file))
    return digest(sorted(file.read_bytes() for file in files))
