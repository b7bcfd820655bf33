"""`list`, `doctor` and `cache`: what is here, and what is missing."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer

from loaderbench import units
from loaderbench.cli.measure import CacheDir
from loaderbench.errors import UsageError, unknown

LEAST_SHARED_MEMORY = 1e9


def _loaded(kind: str, broken: Callable[[str, str], None]) -> Iterator[tuple[str, Any]]:
    """The registered classes. One that cannot be imported must not hide the rest."""
    from loaderbench import plugins

    for name, point in plugins.registered(kind).items():
        try:
            found = point.load()
        except Exception as error:
            broken(name, f"does not import ({type(error).__name__}: {error})")
        else:
            yield name, found


def list_plugins() -> None:
    """Show the loaders, workloads and named data, with their options."""
    from loaderbench import plugins, specs
    from loaderbench.data.download import NAMED
    from loaderbench.data.packed.reader import Fields
    from loaderbench.data.synthetic import Synthetic
    from loaderbench.options import options_of
    from loaderbench.report.console import make_console, text

    console = make_console()

    def broken(name: str, why: str) -> None:
        console.print(text(name, "bold"), text(f" {why}"))

    def show(name: str, cls: Any, remark: str = "") -> None:
        summary = (cls.__doc__ or "").strip().partition("\n")[0]
        console.print(text(f"{name}{remark}", "bold"), text(f" {summary}"))
        for option in options_of(cls).values():
            default = specs.as_typed(option.default)
            choices = f" ({', '.join(map(str, option.choices))})" if option.choices else ""
            console.print(text(f"    {f'{option.name}={default}':<20} {option.help}{choices}"))

    console.print("Loaders, as in --loaders ffcv,torch[workers=4,decoder=pil]\n")
    for name, loader in _loaded("loader", broken):
        show(name, loader, " (not installed)" if plugins.missing(loader) else "")
    console.print("\nWorkloads, as in --workload classify[size=224]\n")
    for name, workload in _loaded("workload", broken):
        show(name, workload)
    console.print("\nData, as in --data synthetic[samples=20000]\n")
    show("synthetic", Synthetic)
    for name, named in NAMED.items():
        console.print(text(name, "bold"), text(f" {named.summary}"))
    show("PATH", Fields)


def doctor(cache_dir: CacheDir = None) -> None:
    """Say what is missing, and the command that installs it."""
    import shutil

    from loaderbench import plugins
    from loaderbench.data.cache import Cache
    from loaderbench.jobs.launch import Guard, JobFailed
    from loaderbench.run.describe import ImportLoader
    from loaderbench.run.gpu import gpu_name
    from loaderbench.run.machine import describe_machine

    machine = describe_machine("auto")
    cores, memory = units.counted(machine.cores, "core"), units.size(machine.memory_bytes)
    print(f"machine  {machine.cpu}, {cores}, {memory}")
    print("versions " + ", ".join(map(" ".join, plugins.core_versions().items())))
    if machine.gpu or not gpu_name():
        print(f"gpu      {machine.gpu or 'none; training runs on the CPU'}")
    else:
        print(f"gpu      torch cannot use the {gpu_name()}. Install a build that suits the driver.")
    shared = shutil.disk_usage("/dev/shm").free
    advice = (
        ". Workers may run out: docker run --shm-size=8g" if shared < LEAST_SHARED_MEMORY else ""
    )
    print(f"/dev/shm {units.size(shared)} free{advice}")
    print(f"cache    {Cache.at(cache_dir).root}\n")

    def tell(name: str, state: str) -> None:
        print(f"{name:<11} {state}", flush=True)

    with Guard(["torch"]) as guard:
        for name, loader in _loaded("loader", tell):
            remedy = f"Run: {plugins.install_command(loader)}"
            try:
                if plugins.missing(loader):
                    state = f"not installed. {remedy}"
                else:
                    guard.launch(ImportLoader(name=name))
                    state = ", ".join(["ok", *plugins.library_versions(loader).values()])
            except (JobFailed, UsageError) as failure:
                state = f"does not import ({failure}). {remedy}"
            tell(name, state)


def cache(
    action: Annotated[str, typer.Argument(metavar="[list|clear]", show_default=False)] = "list",
    cache_dir: CacheDir = None,
) -> None:
    """List the prepared copies and other cached items, or clear them."""
    from loaderbench.data.cache import Cache

    if action not in ("list", "clear"):
        raise unknown("action", action, ["list", "clear"])
    store = Cache.at(cache_dir)
    items = store.items()
    if items and action == "clear":
        items = store.clear()
    for item in items if action == "list" else ():
        label = item.label if item.complete else f"{item.label} (unfinished)"
        print(f"{units.size(item.size_bytes):>8}  {label}")
    total = f"{units.counted(len(items), 'item')}, {units.size(sum(i.size_bytes for i in items))}"
    print(
        f"Removed {total}, from {store.root}" if action == "clear" else f"{total}, in {store.root}"
    )
