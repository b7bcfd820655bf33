"""What a projection starts from: today's step, epochs and price, from whichever option has them."""

import dataclasses
from collections.abc import Sequence

from loaderbench.analysis.needs import Training
from loaderbench.analysis.prices import price_of
from loaderbench.analysis.projection import Projection
from loaderbench.analysis.summary import Summary
from loaderbench.errors import UsageError
from loaderbench.records import Price
from loaderbench.run.project_request import ProjectRequest
from loaderbench.run.shares import Model
from loaderbench.run.step import accelerator_named
from loaderbench.trial.job import step_seconds


def described(
    found: Projection,
    request: ProjectRequest,
    models: Sequence[Model],
    summary: Summary | None,
    epochs: int | None,
    price: Price | None,
) -> Projection:
    """A price is assumed only for the machine that the step was timed on."""
    training = Training(request.epochs, request.parameters, request.flops)
    data, batch_size = summary.result.data if summary else None, request.batch_size
    rate, step, own_price = None, None, None
    if models:
        setup, cost = _reference(models, found)
        assert setup.data
        # Without --data the step was timed on generated data, whose sizes mean nothing.
        data, batch_size = (
            setup.data.facts if request.data or request.trains else data,
            cost.batch_size,
        )
        epochs = epochs or setup.workload.facts.options["epochs"]
        training = Training(epochs, cost.parameters, cost.flops / batch_size)
        rate, own_price = batch_size / cost.step_s, price_of(setup.machine, None, None)
        threads = f"{setup.machine.model_threads} of {setup.machine.cores} CPU cores"
        step = f"measured here, on {setup.machine.gpu or threads}"
    elif summary and (ceiling := summary.ceiling.get("samples_per_s")):
        plan = summary.result.plan
        if plan.step != "none":
            rate, step = ceiling.value, "the result's"
            own_price = plan.price if plan.step == "model" else None
    if accelerator := accelerator_named(request.step):
        rate, step, own_price = 1 / accelerator.sample_s, accelerator.description, None
    elif seconds := step_seconds(request.step):
        if not batch_size:
            raise UsageError(f"--step {request.step} needs the --batch-size that it is for.")
        rate, step, own_price = batch_size / seconds, f"{request.step} for {batch_size:,}", None
    price = price or own_price
    training = dataclasses.replace(
        training,
        samples_per_s=rate,
        bytes_per_sample=data.size_bytes / data.train if data else None,
        usd_per_hour=price.usd_per_hour if price else None,
    )
    return dataclasses.replace(
        found,
        models=[model.cost for model in models],
        training=training,
        step=step,
        price=price,
        deadline_s=request.deadline_s(),
    )


def _reference(models: Sequence[Model], found: Projection) -> Model:
    """The one that did best on the most data, or else the largest."""
    best = found.fit.sizes[-1].runs[0].parameters if found.fit else None
    return next((model for model in models if model.cost.parameters == best), models[-1])
