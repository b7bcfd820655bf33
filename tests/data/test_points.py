"""Tables of a learning curve's points, as people save them."""

import pytest

from loaderbench.data.points import MAX_TABLE_BYTES, read_points
from loaderbench.errors import UsageError


def read(tmp_path, content):
    file = tmp_path / "points.csv"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_points(file)


@pytest.mark.parametrize(
    "content",
    [
        "samples,error\n500,0.4\n2000,0.255\n",
        "\ufeffSamples,ERROR\r\n\r\n500,0.4\r\n,\r\n2000,0.255\r\n",
        "samples,error\r500,0.4\r2000,0.255\r",
        "Learning curve, 2027\nError by data size,\n\nsamples,error\n500,0.4\n2000,0.255\nBy Ann\n",
        "Dataset size;Test error\n500;0,4\n2.000;0,255\n",
        "sep=;\nsamples;error\n500;40 %\n2\u00a0000;25,5 %\n",
        'error,samples\n40%,500\n25.5%,"2,000"\nAverage,1250\n',
        "n_samples\tval_acc\ttrain_acc\n500\t0.6\t1\n2e3\t0.745\t0.9\n",
        "train_size  top1Accuracy\n500   60\n2k    74.5\n",
        "Samples (k),Error (%),Error std\n0.5,40,1\n2,25.5,1\n",
        ",samples,seed,batch_size,error\n0,500.0,1,32,0.4\n1,2000.0,1,32,0.255\n",
        "samples,error\n500,0.4\nsamples,error\n2000,0.255\n",
        "| samples | error |\n| --- | --- |\n| 500 | 0.4 |\n| 2000 | 0.255 |\n",
    ],
)
def test_an_untidy_table_reads_as_the_clean_one(tmp_path, content):
    rows, percent = read(tmp_path, content)
    assert rows == [(500, pytest.approx(0.4), None), (2000, pytest.approx(0.255), None)]
    assert percent


def test_a_loss_keeps_its_units_and_a_model_its_size(tmp_path):
    table = "model,tokens,params (M),val loss\ns,1.5B,20,3.37\nm,6B,51.5,3.1\n"
    assert read(tmp_path, table) == ([(1.5e9, 3.37, 20e6), (6e9, 3.1, 51.5e6)], False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row names the columns"),
        ("500,0.4\n2000,0.25\n", "no row names the columns"),
        ("samples,error\n", "no points"),
        ("samples,error\n500,0.4\n2000,\n", 'line 3 has nothing where "error"'),
        ("samples,error\n500,0.4\n2000,NaN\n", 'line 3 has "NaN"'),
        ("samples,error\n500,-0.4\n", "out of range"),
        ("samples,error\n500,1e999\n", "out of range"),
        ("samples,accuracy\n500,104\n", "out of range"),
        ("samples,error\n0.5,0.4\n", "takes a count"),
        ("samples,error\n500,0.4\n2,000,0.25\n", "line 3 has more than 2 cells"),
        ("samples;error\n500;0.4\n2.000;0.25\n", "may or may not be in thousands"),
        ("samples,error\n500,40%\n2000,0.25\n", "only some cells"),
        ("samples,val_loss,val_error\n500,1,0.4\n", "could each be the error"),
        ("size (GB),error\n5,0.4\n", "must be a count"),
        ("model,samples,error\na,500,0.4\nb,500,0.3\n", "several curves"),
        ("samples,error\n500,0.4\nsamples,loss\n500,2\n", "second table"),
        ("samples,error\n500,0.4\n".encode("utf-16"), "not UTF-8"),
        pytest.param(b"1" * (MAX_TABLE_BYTES + 1), "limit", id="huge"),
    ],
)
def test_an_ambiguous_or_broken_table_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, content)
