"""What the reader of a packed format must do, and choosing the fields that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from loaderbench import units
from loaderbench.data.listing import printable
from loaderbench.data.lists import LABEL_COLUMNS
from loaderbench.dataset import Integers
from loaderbench.errors import UsageError, unknown
from loaderbench.options import Configurable, option


class Fields(Configurable):
    """Parquet files, a saved Hugging Face dataset or WebDataset shards."""

    image: Annotated[str, option("the column or extension that holds the images")] = ""
    label: Annotated[str, option("the column or extension that holds the labels")] = ""


@dataclass
class Rows:
    """The samples of one file, without their images."""

    names: list[str]  # the original file names; empty where unknown
    labels: list[Any]  # None where there is none
    places: Integers  # a row a sample: where its image is, and about how many bytes it has
    classes: list[str] = field(default_factory=list)  # the names of 0, 1, 2…, if the file has them
    splits: list[str] = field(default_factory=list)  # of each sample, if the file says


class Reader(ABC):
    """Opened on the first training file, whose fields then hold for all the files."""

    errors: tuple[type[Exception], ...] = (OSError,)  # what a damaged file raises

    def __init__(self, first: Path, asked: Fields) -> None:
        self.asked = asked
        self.notes: list[str] = []

    @abstractmethod
    def rows(self, file: Path) -> Rows: ...

    @abstractmethod
    def images(self, file: Path, places: Integers) -> Iterator[bytes | Path]:
        """The image at each of the ascending places, or the file that the sample refers to."""

    def choose(self, what: str, likely: Sequence[str], fields: Sequence[str]) -> str:
        """The field that holds the `image` or the `label`."""
        if asked := getattr(self.asked, what):
            if asked not in fields:
                raise unknown(f"{what} field", asked, fields)
            return str(asked)
        if len(likely) == 1:
            return likely[0]
        if what in likely:
            others = printable(units.listed([name for name in likely if name != what]))
            self.notes.append(f"The {what}s are from the field {what}, not from {others}.")
            return what
        names = printable(units.listed(list(likely or fields)))
        cause = f"the {what}s could be in {names}" if likely else f"found no {what}s in {names}"
        example = likely[0] if likely else "NAME"
        raise UsageError(f"{cause}. Choose a field, as in --data 'PATH[{what}={example}]'.")


def names_labels(name: str) -> bool:
    return name.lower().replace("_", "").replace(" ", "") in (*LABEL_COLUMNS, "cls")
