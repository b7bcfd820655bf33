import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench import UsageError
from loaderbench.dataset import Dataset, Field, Ragged

TWO = np.arange(2)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=8), st.data())
def test_ragged_rows_can_be_taken_in_any_order_and_padded(lengths, data):
    rows = [np.full((n, 2), number + 1, np.float32) for number, n in enumerate(lengths)]
    indices = data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1))
    padded = Ragged.from_rows(rows).take(np.array(indices)).padded()
    assert padded.shape == (len(indices), max(1, *(lengths[i] for i in indices)), 2)
    for row, index in zip(padded, indices, strict=True):
        assert np.array_equal(row[: lengths[index]], rows[index])
        assert not row[lengths[index] :].any()


def test_every_kind_of_number_is_saved_and_mapped_again(tmp_path):
    boxes = Ragged.from_rows([np.array([]), np.ones((3, 4), np.float32)])
    nothing = Ragged.from_rows([np.empty(0, np.int16)] * 2)
    arrays = {"mask": np.eye(2, dtype=bool)}
    Dataset({}, {"start": TWO}, arrays, {"boxes": boxes, "none": nothing}).save(tmp_path / "d")
    data = Dataset.load(tmp_path / "d")
    assert data.schema == {
        "id": Field("integer"),
        "start": Field("integer"),
        "mask": Field("array", "bool", (2,)),
        "boxes": Field("ragged", "float32", (4,)),
        "none": Field("ragged", "int16"),
    }
    assert [sample["boxes"].shape for sample in data] == [(0, 4), (3, 4)]
    assert not data.ragged["boxes"].values.flags.owndata
    last = data.take([1])[0]
    assert (last["id"], last["start"], last["mask"].tolist()) == (0, 1, [False, True])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "equally many samples: none"),
        ({"integers": {"a": TWO, "b": np.arange(3)}}, "a has 2, b has 3"),
        ({"integers": {"a": TWO / 2}}, "Put it in `arrays`"),
        ({"arrays": {"a": np.array(["x", "y"])}}, "plain numbers"),
        ({"integers": {"ID": TWO}}, '"ID" is taken'),
        ({"integers": {"a.b": TWO}}, "letters, digits"),
        ({"integers": {"a_length": TWO}, "ragged": {"a": Ragged(TWO, np.arange(3))}}, "a_length"),
    ],
)
def test_fields_that_no_batch_could_hold_are_refused(fields, words):
    with pytest.raises(UsageError, match=words):
        Dataset(**fields)


def test_ragged_rows_of_two_types_are_refused():
    with pytest.raises(UsageError, match=r"float64 .* and int64"):
        Ragged.from_rows([TWO, TWO / 2])
