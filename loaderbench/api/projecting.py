"""`loaderbench project`: from shares, points or exponents to what a wanted error would take."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from loaderbench.analysis import needs
from loaderbench.analysis.prices import stated_price
from loaderbench.analysis.projection import Projection
from loaderbench.analysis.scaling import Point, fit_laws
from loaderbench.analysis.stats import Estimate
from loaderbench.analysis.summary import summarise
from loaderbench.analysis.supply import supplies
from loaderbench.data.cache import Cache
from loaderbench.data.points import read_points
from loaderbench.errors import UsageError
from loaderbench.report import sentences
from loaderbench.run import folder as folders
from loaderbench.run import shares, today
from loaderbench.run.privacy import public
from loaderbench.run.progress import Progress
from loaderbench.run.project_request import ProjectRequest, level, make_project_request
from loaderbench.run.setup import Setup
from loaderbench.store import read_result

FILE = "projection.json"
BEYOND_CHANCE = 2  # standard errors


def project(**options: Any) -> Projection:
    """What a wanted error would take. The options are the command's.

    Raises `UsageError` for a wrong call or unusable input. If the points allow no answer, the
    projection's `declined` says why.
    """
    request = make_project_request(options)
    summary = summarise(read_result(request.result)) if request.result else None
    if summary and summary.result.plan.ranks > 1:
        raise UsageError("--result is of several ranks, and a projection starts from one.")
    price = stated_price(request.price, request.instance)
    with Progress() as progress, contextlib.ExitStack() as held:
        setups = shares.set_up(request, progress) if request.has_workload else []
        found = _start(request, setups)
        if request.out or request.exponent is None:
            folders.check_destinations(request.as_compare(), Cache.at(request.cache_dir).root)
        if setups:
            held.enter_context(shares.opened(setups, summary.result if summary else None))
        models = shares.cost_models(setups)
        epochs = None
        if request.trains:
            points, epochs, notes = shares.measure_curve(models, request)
            found = _fitted(found, points, models[-1].setup, notes)
    found = today.described(found, request, models, summary, epochs, price)
    found = _projected(found, request, models)
    if summary and found.metrics:
        if "samples_per_s" not in found.metrics:
            raise UsageError(
                "To judge --result's loaders, the rate must be known. Give --step, or a "
                "--deadline with the --epochs and, for an --exponent, the --samples."
            )
        samples = found.metrics["samples"].value if "samples" in found.metrics else None
        loaders = supplies(summary, found.metrics["samples_per_s"], samples)
        setting = sentences.setting(summary.result)
        found = dataclasses.replace(found, measured_on=setting, loaders=loaders)
    return _written(found, request) if request.out or found.fit else found


def _start(request: ProjectRequest, setups: Sequence[Setup]) -> Projection:
    """All that is known before any training, so that a wrong call wastes none."""
    best = shares.best_score(setups[0]) if setups else 1.0
    points: list[Point] = []
    if request.points:
        rows, percent = read_points(Path(request.points).expanduser())
        subject, points = public(Path(request.points).name), [Point(*row) for row in rows]
        error_now = max(point.error for point in points)
    elif request.error_now:
        subject, error_now = "given exponents", level("--error-now", request.error_now)
        percent = "%" in request.error_now or error_now <= 1
    else:
        subject, error_now = public(request.as_compare(request.workload).workload), 0
        percent = best == 1
    wanted = request.wanted(best)
    in_shares = "%" in (request.wanted_error or "") or (request.target and best == 1)
    if in_shares and not percent and not request.trains:
        raise UsageError(
            f"The errors, up to {error_now:g}, are not known to be shares. Give them a per cent "
            "sign, or give --wanted-error in their own units."
        )
    if wanted and percent and wanted > max(1, error_now):
        raise UsageError(f"--wanted-error {wanted:g} is over 100%. Write {wanted:g}%, if meant.")
    given = (request.exponent, request.model_exponent)
    exponent, model_exponent = (None if value is None else Estimate(value) for value in given)
    found = Projection(subject, percent, error_now, wanted, exponent, model_exponent)
    return _fitted(found, points) if points else found


def _fitted(
    found: Projection, points: list[Point], setup: Setup | None = None, notes: Sequence[str] = ()
) -> Projection:
    subject, guessing = found.subject, math.inf
    if setup and setup.data:
        subject = f"{subject} on {setup.data.facts.name}"
        if chance := setup.data.chance:
            guessing = shares.error_of(chance[0], setup) - BEYOND_CHANCE * chance[1]
    fit = fit_laws(points, guessing)
    return dataclasses.replace(
        found,
        subject=subject,
        points=points,
        fit=fit,
        declined=fit.declined,
        error_now=fit.sizes[-1].error,
        exponent=fit.law.exponent if fit.law else None,
        model_exponent=found.model_exponent or (fit.model_law.exponent if fit.model_law else None),
        notes=list(notes),
    )


def _projected(
    found: Projection, request: ProjectRequest, models: Sequence[shares.Model]
) -> Projection:
    wanted = found.wanted_error
    if wanted is None or found.declined:
        return found
    try:
        if found.fit:
            growth = needs.growth_from_fit(found.fit, wanted, request.model_exponent)
        else:
            assert request.exponent
            data = models[-1].setup.data if request.data else None
            growth = needs.Growth(
                needs.data_from_exponent(found.error_now, wanted, request.exponent),
                request.samples or (data.facts.source_train if data else None),
                request.model_exponent,
            )
    except needs.OutOfReach as reason:
        return dataclasses.replace(found, declined=str(reason))
    return dataclasses.replace(found, metrics=needs.needs(growth, found.training, found.deadline_s))


def _written(found: Projection, request: ProjectRequest) -> Projection:
    from loaderbench.report.projection_page import blocks
    from loaderbench.report.publish import write_other_report

    folder = folders.new_folder(request.as_compare(), "projection")
    write_other_report(list(blocks(found)), folder)
    (folder / FILE).write_text(json.dumps(found.to_dict()) + "\n")
    return dataclasses.replace(found, path=folder)
