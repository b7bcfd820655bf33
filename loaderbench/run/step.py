"""What `--step` names: the model, nothing, or an accelerator to emulate and its time a step."""

import re
from pathlib import Path
from typing import NamedTuple

from loaderbench.analysis.summary import summarise
from loaderbench.errors import UsageError, suggestion
from loaderbench.store import read_result

# MLPerf Storage's ResNet-50 steps, as seconds an image.
PROFILES = {"v100": 0.195 / 64, "a100": 0.435 / 400, "h100": 0.224 / 400}


class Accelerator(NamedTuple):
    description: str
    sample_s: float

    def step(self, batch_size: int) -> str:
        return f"{max(0.001, 1000 * self.sample_s * batch_size):.3f}".rstrip("0").rstrip(".") + "ms"


def accelerator_named(step: str) -> Accelerator | None:
    """None for a step that stands as it is: model, none or a time."""
    if re.fullmatch(r"model|none|(?=.*[1-9])\d+(\.\d+)?ms", step):
        return None
    if sample_s := PROFILES.get(step.lower()):
        return Accelerator(f"ResNet-50, {step.upper()}", sample_s)
    if not step or not Path(step).exists():
        raise UsageError(
            f"--step takes model, none, a time such as 35ms, {', '.join(PROFILES)} or a result "
            f'from a GPU, not "{step}". {suggestion(step, PROFILES)}'.strip()
        )
    summary = summarise(read_result(step))
    result, ceiling = summary.result, summary.ceiling.get("samples_per_s")
    if result.plan.device != "cuda" or result.plan.step != "model" or not ceiling:
        raise UsageError(f"{step} did not time a model on a GPU, so it has no step to emulate.")
    sample_s = result.plan.ranks / ceiling.value
    return Accelerator(f"{result.workload.spec}, {result.machine.gpu}", sample_s)
