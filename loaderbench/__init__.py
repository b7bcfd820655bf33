"""Which data loader reaches your accuracy soonest and cheapest, on your data and machine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loaderbench.analysis.projection import Projection as Projection
    from loaderbench.analysis.summary import Summary as Summary
    from loaderbench.api.comparing import check as check
    from loaderbench.api.comparing import compare as compare
    from loaderbench.api.comparing import load as load
    from loaderbench.api.comparing import tune as tune
    from loaderbench.api.feeding import epochs as epochs
    from loaderbench.api.projecting import project as project
    from loaderbench.api.scoring import score as score
    from loaderbench.contracts import Loader as Loader
    from loaderbench.contracts import Workload as Workload
    from loaderbench.data.own import cache_data as cache_data
    from loaderbench.dataset import Dataset as Dataset
    from loaderbench.errors import UsageError as UsageError
    from loaderbench.options import option as option
    from loaderbench.plugins import find_loader as find_loader

# Imported on first use, so that the command and each job start quickly.
_HOMES = {
    "Projection": "analysis.projection",
    "Summary": "analysis.summary",
    "check": "api.comparing",
    "compare": "api.comparing",
    "load": "api.comparing",
    "tune": "api.comparing",
    "score": "api.scoring",
    "project": "api.projecting",
    "Loader": "contracts",
    "Workload": "contracts",
    "Dataset": "dataset",
    "cache_data": "data.own",
    "UsageError": "errors",
    "epochs": "api.feeding",
    "option": "options",
    "find_loader": "plugins",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'loaderbench' has no attribute {name!r}")
    return getattr(import_module(f"loaderbench.{_HOMES[name]}"), name)
