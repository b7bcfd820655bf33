"""Users' text stays text in Markdown."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from loaderbench.report.markdown import code, escape, table

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
TEXTS = [
    "torch[workers=1|2](x)",
    "<img src=x> &amp; <!-- c -->",
    "*a* **b** _c_ __init__ ~~d~~ `e` \\",
    "![a](b) [^1]",
    "# title #",
    "- item",
    "+ item",
    "---",
    "1. item",
    "2) item",
    "> quote",
    "$a$ and $$b$$",
    "@someone #12 GH-3 :smile: https://example.com www.example.com a@example.com",
]


def shown(markup):
    """What a reader sees. Any element but the span around a dollar sign would remain in it."""
    return html.unescape(markup.replace("<span>$</span>", "$")).replace("\u2060", "")


@pytest.mark.parametrize("text", TEXTS)
def test_escaped_text_renders_as_itself(text):
    inside = re.fullmatch(r"<p>(.*)</p>\n", render(escape(text)))[1]
    assert "<" not in re.sub("</?span>", "", inside)
    assert shown(inside) == text


@pytest.mark.parametrize("text", TEXTS)
def test_a_cell_stays_one_cell(text):
    cells = re.findall(r"<td[^>]*>(.*)</td>", render(table(["a", "b"], [[text, "1"]])))
    assert [shown(cell) for cell in cells] == [text, "1"]


def test_nothing_is_left_for_github_to_link():
    rendered = render(escape(TEXTS[-1]))
    assert not re.search(r"@\w|#\d|GH-\d|:smile:|://|www\.", rendered)


def test_line_breaks_and_control_characters_become_one_space():
    assert escape("    a\r\n\n\x1b\u2028b\0") == "a b"


def test_ordinary_figures_and_names_are_left_readable():
    for text in ("1.25 s ± 0.08", "-925 kB", "+3.1%", "make_loader", "train.py:make"):
        assert escape(text) == text


def test_figures_are_aligned_right():
    assert table(["a", "b"], [["x", "1"]]) == "| a | b |\n| :-- | --: |\n| x | 1 |"


def test_code_cannot_close_its_own_fence():
    assert render(code("a\n```\nb")) == '<pre><code class="language-sh">a\n```\nb\n</code></pre>\n'


def test_code_names_its_language():
    assert 'class="language-python"' in render(code("pass", "python"))
