"""The choice between threads and processes, for the libraries that offer both."""

from typing import Annotated, Literal

from loaderbench.options import option

MOST_THREADS = 4  # More of them mostly wait for the GIL, which each image takes many times.

Method = Annotated[
    Literal["auto", "thread", "process"],
    option(f"what a worker is; auto is a thread for up to {MOST_THREADS} workers", runtime=True),
]


def chosen(method: Method, workers: int) -> Method:
    if method == "auto":
        return "process" if workers > MOST_THREADS else "thread"
    return method
