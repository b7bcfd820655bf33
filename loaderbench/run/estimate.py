"""What an estimate needs besides its probes: a premise that holds, and learning curves."""

from loaderbench.errors import UsageError
from loaderbench.records import Curve, Plan
from loaderbench.run.curves import learn_enough
from loaderbench.run.plan import page_cache_state
from loaderbench.run.setup import Contestant, Setup
from loaderbench.trial.job import Bench


def check_premise(setup: Setup) -> None:
    """A probe must find the page cache as every epoch of a real training would."""
    assert setup.data
    facts, running = setup.data.facts, [c for c in setup.contestants if c.running]
    large = [c.spec.text for c in running if not setup.fits_in_memory(c)]
    small = [c.spec.text for c in running if setup.fits_in_memory(c)]
    if large and facts.train < facts.source_train:
        reason = "the whole data would not fit in memory, but a probe would find this sample there"
    elif large and page_cache_state(setup) == "warm":
        reason = f"the copy for {large[0]} does not fit in memory, so it cannot be read warm"
    elif small and page_cache_state(setup) == "cold":
        reason = f"a probe of {small[0]} would be cold, but only its first epoch really is"
    else:
        return
    raise UsageError(f"No estimate can be made: {reason}. Use --measure throughput or tta.")


def curves_for(setup: Setup, bench: Bench, plan: Plan, own: Contestant | None) -> list[Curve]:
    """The curves that loaders share or, for one whose data differs, its `own`."""
    assert plan.target is not None
    return learn_enough(setup, bench, plan.target, plan.hardest, own)
