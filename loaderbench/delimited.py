"""Splitting text into rows of cells, whichever separator it was saved with."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice

Table = Iterator[tuple[int, list[str]]]  # line numbers and cells
ROWS_TRIED = 500


def split_table(text: str, understood: Callable[[list[str]], bool]) -> Table:
    """With the separator under which most of the first rows are `understood`."""

    def read(delimiter: str) -> Table:
        source = text.replace("\t", " ") if delimiter == " " else text
        reader = csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=True)
        return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)

    def rows_understood(delimiter: str) -> int:
        return sum(understood(cells) for _, cells in islice(read(delimiter), ROWS_TRIED))

    return read(max("\t;,| ", key=rows_understood))
