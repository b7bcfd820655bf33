"""A projection in words and tables, the same in the terminal and in its report."""

from collections.abc import Callable, Iterator

from rich.console import Console

from loaderbench import units
from loaderbench.analysis.projection import Projection
from loaderbench.analysis.stats import Estimate
from loaderbench.report.console import show_table, text
from loaderbench.report.document import Table
from loaderbench.report.figures import ABSENT

FAR = 10  # times the largest size that the law was seen at
UNBOUNDED = 1e6  # times the estimate
DAY_S, YEAR_S = 86400, 365.25 * 86400


def count(value: float) -> str:
    for name, scale in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if scale <= value < 1e15:
            return f"{units.significant(value / scale)} {name}"
    return units.significant(float(f"{value:.3g}")) if 1e-3 <= value < 1e6 else f"{value:.2e}"


def error(value: float, found: Projection) -> str:
    return f"{100 * value:.3g}%" if found.percent else f"{value:.3g}"


def _times(value: float) -> str:
    return f"{count(value)}×"


def _duration(seconds: float) -> str:
    if seconds >= 2 * YEAR_S:
        return f"{count(seconds / YEAR_S)} years"
    return f"{count(seconds / DAY_S)} days" if seconds >= 3 * DAY_S else units.duration(seconds)


def _dollars(amount: float) -> str:
    return f"${count(amount)}" if amount >= 100 else units.dollars(amount)


def _interval(estimate: Estimate, show: Callable[[float], str]) -> str:
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return ""
    if 0 <= estimate.low < estimate.value / UNBOUNDED:
        return "unbounded"
    if not estimate.high <= UNBOUNDED * abs(estimate.value):
        return f"{show(estimate.low)} or more"
    return f"{show(estimate.low)} to {show(estimate.high)}"


def _with_interval(estimate: Estimate, show: Callable[[float], str]) -> str:
    interval = _interval(estimate, show)
    return show(estimate.value) + (f" ({interval})" if interval else "")


def _exponent(estimate: Estimate) -> str:
    return _with_interval(estimate, lambda value: f"{value:.3f}".replace("-", "−"))


def answer(found: Projection) -> str:
    if found.declined:
        return f"No projection. {found.declined}"
    if found.wanted_error is None:
        return "The points follow a power law. Give --wanted-error to project from it."
    data, model = found.metrics["data_factor"], found.metrics.get("model_factor")
    return (
        f"An error of {error(found.wanted_error, found)}, against {error(found.error_now, found)} "
        f"now, takes {_with_interval(data, _times)} the data"
        + (f", and {_with_interval(model, _times)} the parameters." if model else ".")
    )


def laws(found: Projection) -> Iterator[str]:
    fit = found.fit
    if not found.exponent:
        return
    yield f"The error goes with the data to the power {_exponent(found.exponent)}."
    if fit:
        inside = fit.within("power law")
        yield (
            f"That is fitted to {len(inside)} sizes, from {inside[0].samples:,.0f} to "
            f"{inside[-1].samples:,.0f} samples."
        )
        ends = {"small-data": fit.within("small data"), "irreducible-error": fit.within("floor")}
        for name, sizes in ends.items():
            if sizes:
                yield f"Left out: {units.counted(len(sizes), 'size')} in the {name} region."
    if found.model_exponent:
        yield f"The model goes with the data to the power {_exponent(found.model_exponent)}."
    elif fit and fit.model_declined:
        yield f"No law for the model. {fit.model_declined}"


def reach(found: Projection) -> str | None:
    """How far the projection extrapolates."""
    if (beyond := found.extrapolation) is None:
        return None
    if not found.fit:
        return f"This extrapolates {_times(beyond)} from exponents taken as exact."
    if beyond <= 1:
        return "This lies within the sizes measured: nothing is extrapolated."
    inside = found.fit.within("power law")
    span = inside[-1].samples / inside[0].samples
    return (
        f"This extrapolates {_times(beyond)} beyond a law seen over {_times(span)}. The intervals "
        "hold only if the error meets no floor on the way"
        + (", so take it as a rough guide." if beyond > min(FAR, span) else ".")
    )


def assumptions(found: Projection) -> Iterator[str]:
    metrics, today = found.metrics, found.training
    if found.models and found.points and found.notes:
        yield (
            f"Every share got the steps of {units.counted(round(today.epochs or 0), 'epoch')} of "
            "the whole, and the same validation data."
        )
    yield from found.notes
    if not metrics:
        return
    if found.model_exponent is None:
        yield (
            "The model is kept as it is, though more data usually needs a larger one: give a "
            "grid of models, or --model-exponent."
        )
    elif today.samples_per_s or today.flops_per_sample:
        yield "A step's FLOPs and time are taken to grow with the parameters."
    if found.step:
        yield f"The step: {found.step}."
    if "time_s" in metrics and today.epochs:
        epochs = units.counted(round(today.epochs), "epoch")
        yield f"The time is for {epochs} on one device that never waits for data."
    if "cost_usd" in metrics and found.price:
        origin = "" if found.price.origin == "given" else f" ({found.price.origin})"
        yield f"The cost is at {units.dollars(found.price.usd_per_hour)}/h{origin} a device."
    if "time_s" not in metrics:
        known = {"--samples": metrics.get("samples"), "--epochs": today.epochs}
        lacking = [flag for flag, value in {**known, "--step": found.step}.items() if not value]
        yield f"For the time, give {units.listed(lacking)}."
    elif "cost_usd" not in metrics:
        yield "For the cost, give --price or --instance."


def needs_table(found: Projection) -> Table:
    by = f" to finish in {_duration(found.deadline_s)}" if found.deadline_s else ""
    shown: dict[str, tuple[str, Callable[[float], str]]] = {
        "data_factor": ("data", _times),
        "samples": ("samples", count),
        "model_factor": ("model", _times),
        "parameters": ("parameters", count),
        "compute_factor": ("compute", _times),
        "flops": ("FLOPs", lambda value: f"{value:.2e}"),
        "time_s": ("time", _duration),
        "cost_usd": ("cost", _dollars),
        "devices": (f"devices{by}", count),
        "samples_per_s": (f"samples/s{by}", count),
        "bytes_per_s": ("source bytes/s", units.size),
    }
    rows = [
        [title, show(estimate.value), _interval(estimate, show)]
        for name, (title, show) in shown.items()
        if (estimate := found.metrics.get(name))
    ]
    width = 3 if any(row[2] for row in rows) else 2
    return Table(["needed", "projected", "95% interval"][:width], [row[:width] for row in rows])


def loaders_table(found: Projection) -> Table:
    rows = [
        [
            each.spec,
            each.enough + (f": {each.reason}" if each.reason else ""),
            "≥ " * each.lower_bound + count(rate.value) if (rate := each.samples_per_s) else ABSENT,
            count(each.cores) if each.cores else ABSENT,
        ]
        for each in found.loaders
    ]
    width = 4 if any(each.cores for each in found.loaders) else 3
    header = ["loader", "supplies the rate", "samples/s", "cores needed"]
    return Table(header[:width], [row[:width] for row in rows], left=2)


def loaders_aside(found: Projection) -> str:
    judged = f"The loaders are judged on the machine that measured them: {found.measured_on}."
    if any(each.cores for each in found.loaders):
        return f"{judged} Cores are extrapolated from the CPU time of a sample."
    return judged


def sizes_table(found: Projection) -> Table:
    assert found.fit
    sizes = found.fit.sizes
    columns = {
        "region": [size.regime or ABSENT for size in sizes],
        "samples": [f"{size.samples:,.0f}" for size in sizes],
        "error": [error(size.error, found) for size in sizes],
        "its runs": [
            f"{error(min(errors), found)} to {error(max(errors), found)}"
            if len(errors := [run.error for run in size.runs]) > 1
            else ABSENT
            for size in sizes
        ],
        "model that fits": [
            count(s.fitting) if s.fitting and _several_models(found) else ABSENT for s in sizes
        ],
    }
    columns = {title: cells for title, cells in columns.items() if set(cells) != {ABSENT}}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(list(columns), rows, left=int("region" in columns))


def _several_models(found: Projection) -> bool:
    return len({point.parameters for point in found.points}) > 1


def models_table(found: Projection) -> Table:
    rows = [
        [
            model.spec,
            f"{model.parameters:,}",
            f"{model.flops:.2e}",
            units.size(model.bytes_accessed),
            units.size(model.memory_bytes),
            f"{units.significant(1000 * model.step_s)} ms",
        ]
        for model in found.models
    ]
    return Table(["one step of", "parameters", "FLOPs", "accessed", "memory", "time"], rows)


def show(found: Projection, console: Console) -> None:
    console.print(text(found.subject, "bold"), end="\n\n")
    if found.fit:
        show_table(sizes_table(found), console)
    show_table(models_table(found), console)
    console.print(text(answer(found), "bold"))
    if fitted := " ".join(laws(found)):
        console.print(text(fitted))
    if far := reach(found):
        console.print(text(far, "yellow"))
    console.print()
    show_table(needs_table(found), console)
    show_table(loaders_table(found), console)
    asides = [*assumptions(found), *([loaders_aside(found)] if found.loaders else [])]
    if asides:
        console.print(text(" ".join(asides), "dim"))
