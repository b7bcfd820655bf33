"""Plain text and tables as GitHub's Markdown, in which users' text stays text."""

import re

_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# An underscore inside a word is not emphasis, and specs are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~#{}]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=](?:[-= ]|$)))")
# GitHub finds mentions, references, links and emoji in the rendered text, where an escape has
# already gone. A word joiner, which has no width, breaks them.
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|\bGH(?=-\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str) -> str:
    """`text` on one line, safe in prose and in a table's cell."""
    text = _CONTROLS.sub(" ", text).strip().translate(_ENTITIES)
    text = _MARKUP.sub(r"\\\g<0>", _LINKED.sub("\\g<0>\0", text))
    text = _BLOCK_MARK.sub(r"\1\\", text)
    # Mathematics is found late too, between two dollar signs of one run of text.
    return text.replace("\0", "&#8288;").replace("$", "<span>$</span>")


def table(header: list[str], rows: list[list[str]], left: int = 1) -> str:
    """Its first `left` columns are text, and the rest figures. It has no final line break."""
    rule = [":--" if number < left else "--:" for number in range(len(header))]
    head, *body = ([escape(cell) for cell in row] for row in [header, *rows])
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, rule, *body])


def code(text: str, language: str = "sh") -> str:
    """A block, fenced by more backticks than it holds in a row."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
