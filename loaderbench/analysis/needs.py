"""What a wanted error takes: data, model, compute, time, money and an ingestion rate."""

import math
from dataclasses import dataclass

from loaderbench.analysis.scaling import Fit
from loaderbench.analysis.stats import Estimate, exp

MOST_GROWTH = 1e9


class OutOfReach(Exception):
    """The law does not say what the wanted error takes."""


@dataclass(frozen=True)
class Growth:
    """In multiples of the largest data so far, and of the model for it.

    `model_doubt` is the half-width, in logarithms, that the model's own law adds.
    """

    data: Estimate
    samples_now: float | None
    model_exponent: float | None = None
    parameters_now: float | None = None
    model_doubt: float = 0.0

    def of(self, data: float, model: float) -> Estimate:
        """How a quantity grows that goes with these powers of the data and of the model."""
        power = data + model * (self.model_exponent or 0)
        value = power * math.log(self.data.value)
        if self.data.low is None or self.data.high is None:
            return Estimate(exp(value))
        below, above = sorted(power * math.log(end) for end in (self.data.low, self.data.high))
        own = model * self.model_doubt
        low, high = value - math.hypot(value - below, own), value + math.hypot(above - value, own)
        return Estimate(value, low, high).map(exp)


@dataclass(frozen=True)
class Training:
    """What is known of training today. The step's figures are those of a model of `parameters`."""

    epochs: float | None = None
    parameters: float | None = None
    flops_per_sample: float | None = None
    samples_per_s: float | None = None
    bytes_per_sample: float | None = None
    usd_per_hour: float | None = None


def data_from_exponent(error_now: float, wanted: float, exponent: float) -> Estimate:
    return _in_reach(Estimate(exp(math.log(wanted / error_now) / exponent)))


def growth_from_fit(fit: Fit, wanted: float, model_exponent: float | None) -> Growth:
    """`model_exponent` stands in for the curve's own."""
    assert fit.law
    samples, now = fit.law.solve(wanted), fit.sizes[-1]
    _check_regime(fit, wanted, samples.value)
    data = _in_reach(samples.times(1 / now.samples))
    if model_exponent is not None or not fit.model_law:
        return Growth(data, now.samples, model_exponent, now.runs[0].parameters)
    parameters = fit.model_law.at(samples.value)
    assert parameters.high
    doubt = math.log(parameters.high / parameters.value)
    parameters_now = fit.model_law.at(now.samples).value
    return Growth(data, now.samples, fit.model_law.slope, parameters_now, doubt)


def _check_regime(fit: Fit, wanted: float, samples: float) -> None:
    small, inside, floor = (fit.within(r) for r in ("small data", "power law", "floor"))
    if floor and samples > inside[-1].samples and wanted < floor[0].error:
        met = next((size for size in floor if size.error <= wanted), None)
        raise OutOfReach(
            f"The error levels off beyond {inside[-1].samples:,.0f} samples, so the law does not "
            "hold there. "
            + (
                f"The wanted error was measured at {met.samples:,.0f}."
                if met
                else "The wanted error is below that floor: more data alone is not shown to reach "
                "it. The floor may be the model's, the schedule's or the labels'."
            )
        )
    if small and samples < small[-1].samples:
        met = next(size for size in fit.sizes if size.error <= max(wanted, inside[0].error))
        raise OutOfReach(
            "The wanted error lies in the small-data region, where the law does not hold. "
            f"It was already measured at {met.samples:,.0f} samples."
        )


def _in_reach(data: Estimate) -> Estimate:
    if not 1 / MOST_GROWTH < data.value < MOST_GROWTH:
        raise OutOfReach(
            "That takes over a billion times more data, or less. No power law has been seen to "
            "hold so far. Check that the errors are in the same units."
        )
    return data


def needs(growth: Growth, today: Training, deadline_s: float | None) -> dict[str, Estimate]:
    """Each figure that what is known allows.

    The epochs stay as they are, and a step's FLOPs and time grow with the parameters.
    """
    found = {"data_factor": growth.data}
    parameters = growth.parameters_now or today.parameters
    if growth.samples_now:
        found["samples"] = growth.data.times(growth.samples_now)
    if growth.model_exponent is not None:
        found["model_factor"] = growth.of(data=0, model=1)
        if parameters:
            found["parameters"] = found["model_factor"].times(parameters)
    # From the model whose step is known to the one for today's data.
    heavier = parameters / today.parameters if parameters and today.parameters else 1
    found["compute_factor"] = growth.of(data=1, model=1)
    if today.samples_per_s:
        found["samples_per_s"] = growth.of(data=0, model=-1).times(today.samples_per_s / heavier)
    if growth.samples_now and today.epochs:
        trained_now = growth.samples_now * today.epochs
        work = found["compute_factor"].times(trained_now * heavier)
        if today.flops_per_sample:
            found["flops"] = work.times(today.flops_per_sample)
        if today.samples_per_s:
            found["time_s"] = work.times(1 / today.samples_per_s)
            if today.usd_per_hour is not None:
                found["cost_usd"] = found["time_s"].times(today.usd_per_hour / 3600)
        if deadline_s:
            found["samples_per_s"] = growth.data.times(trained_now / deadline_s)
            if "time_s" in found:
                found["devices"] = found["time_s"].times(1 / deadline_s)
    if "samples_per_s" in found and today.bytes_per_sample:
        found["bytes_per_s"] = found["samples_per_s"].times(today.bytes_per_sample)
    return found
