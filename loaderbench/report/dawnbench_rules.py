"""DAWNBench's three training tasks, and where a trial falls short of them."""

from collections.abc import Iterator
from typing import NamedTuple

from loaderbench import units
from loaderbench.errors import UsageError
from loaderbench.records import DataFacts


class Task(NamedTuple):
    """`target` is a share, and the TSV holds shares times `scale` in the last of `columns`."""

    name: str
    columns: tuple[str, ...]
    scale: int
    target: float
    train: int
    validation: int
    classes: int | None


# By the workload's score. SQuAD's 0.75 is from DAWNBench's tests and leaderboard, not its README.
TASKS = {
    "accuracy": Task("CIFAR10", ("top1Accuracy",), 100, 0.94, 50_000, 10_000, 10),
    "top-5 accuracy": Task(
        "ImageNet", ("top1Accuracy", "top5Accuracy"), 100, 0.93, 1_281_167, 50_000, 1000
    ),
    "F1": Task("SQuAD", ("f1Score",), 1, 0.75, 87_599, 10_570, None),
}


def task_for(score_name: str) -> Task:
    if score_name not in TASKS:
        raise UsageError(
            f"DAWNBench has no task that is scored by {score_name}, only by "
            f"{units.listed(list(TASKS))}. Use --format csv."
        )
    return TASKS[score_name]


def shortfalls(task: Task, data: DataFacts, best_score: float) -> Iterator[str]:
    """The data is known by its sizes alone."""
    # A question on a long passage becomes several training samples.
    train = min(data.train, task.train) if task.name == "SQuAD" else data.train
    if data.synthetic:
        yield f"the data is synthetic, not {task.name}"
    elif data.train < data.source_train:
        yield f"it trained on a sample, {data.train:,} of {data.source_train:,}"
    elif (train, data.validation) != (task.train, task.validation):
        yield (
            f"{data.name} has {data.train:,} training and {data.validation:,} validation samples, "
            f"and {task.name} has {task.train:,} and {task.validation:,}"
        )
    elif task.classes not in (None, len(data.classes)):
        yield f"{data.name} has {len(data.classes):,} classes, and {task.name} has {task.classes:,}"
    if best_score < task.target:
        yield (
            f"its best {task.columns[-1]} was {best_score * task.scale:.6g}, "
            f"below the target of {task.target * task.scale:g}"
        )
