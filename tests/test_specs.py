from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench import UsageError, find_loader, option, plugins, specs
from loaderbench.options import options_of

words = st.from_regex(r"[a-z][a-z0-9_.]{0,6}", fullmatch=True)


@given(
    st.lists(st.tuples(words, st.dictionaries(words, words, max_size=3)), min_size=1, max_size=4)
)
def test_a_list_of_specs_reads_back_as_it_was_written(wanted):
    texts = [
        name + (f"[{', '.join(f'{k}={v}' for k, v in options.items())}]" if options else "")
        for name, options in wanted
    ]
    parsed = specs.parse_list(", ".join(texts))
    assert [(spec.name, spec.options) for spec in parsed] == wanted
    assert [spec.text for spec in parsed] == texts


def test_a_grid_expands_and_one_past_the_limit_is_refused():
    assert [spec.text for spec in specs.parse_list("a[x=1|2,y=p],b")] == [
        "a[x=1,y=p]",
        "a[x=2,y=p]",
        "b",
    ]
    huge = ",".join(f"x{n}=1|2|3|4|5|6|7|8|9|0" for n in range(12))
    with pytest.raises(UsageError, match="1,000,000,000,000 settings"):
        specs.parse_list(f"a[{huge}]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("torch[workers=2", "Cannot read"),
        ("torch[workers]", "has no value"),
        ("torch[workers=1,workers=2]", "given twice"),
        ("webdatset", 'Did you mean "webdataset"'),
        ("torch[worker=2]", 'Did you mean "workers"'),
        ("torch[decoder=opncv]", 'Did you mean "opencv"'),
        ("torch[workers=many]", "workers=many is not valid"),
        ("mine.py", "as in mine.py:Mine"),
        ("absent.py:Mine", "no Python file"),
    ],
)
def test_a_wrong_spec_names_the_fix(text, message):
    with pytest.raises(UsageError, match=message):
        plugins.make_loader(specs.parse(text))


def test_a_subclass_can_change_a_default_and_the_option_stays_what_it_was():
    class Mine(find_loader("torch")):
        workers: int = 7
        decoder = "pil"
        level: int = 1
        depth: Annotated[int, option("of the queue", runtime=True)] = 2

    assert (Mine().workers, Mine().decoder) == (7, "pil")
    runtime = {name for name, each in options_of(Mine).items() if each.runtime}
    assert runtime == {"workers", "decoder", "prefetch", "depth"}
