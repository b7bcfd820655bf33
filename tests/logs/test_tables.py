"""A table gives the same points however it was saved, or a message that names the cause."""

from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import loaderbench
from loaderbench.errors import UsageError
from loaderbench.logs import files
from loaderbench.logs.log import Choices
from loaderbench.logs.table import read_table

POINTS = [(900, 80.5), (1800, 93.25), (5400, 94.5)]
TSV = "epoch\thours\ttop1Accuracy\n1\t0.25\t80.5\n2\t0.5\t93.25\n3\t1.5\t94.5\n"
CSV = "seconds,accuracy\n900,80.5\n1800,93.25\n5400,94.5\n"


def read(content, **choices):
    Path("log.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return files.read_log(Path("log.csv"), Choices(**choices))


SAVED = {
    "clean": TSV,
    "a byte-order mark": f"\ufeff{TSV}",
    "CR line ends": TSV.replace("\n", "\r"),
    "CR LF and blank lines": "\r\n" + TSV.replace("\n", "\r\n\r\n\t\t\r\n"),
    "padded cells": TSV.replace("\t", "  \t ").replace("\n", "   \n"),
    "trailing tabs": TSV.replace("5\n", "5\t\t\n"),
    "aligned with spaces": TSV.replace("\t", "     "),
    "tabs and spaces": TSV.replace("\t", "  ", 4),
    "a row for each split": "s,split,acc\n1,train,99\n"
    + "".join(f"{t},val,{s}\n" for t, s in POINTS),
    "a column of remarks": "note,s,metric\n,900,80.5\nbest,1800,93.25\nbest so far,5400,94.5",
    "other order": "top1Accuracy\tepoch\thours\n80.5\t1.001\t.25\n93.25\t2.002\t.5\n94.5\t3\t1.5",
    "capitals": TSV.upper(),
    "top-5 before top-1": "hours,top5Accuracy,top1Accuracy\n.25,80.5,1\n.5,93.25,2\n1.5,94.5,3",
    "semicolons and decimal commas": TSV.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": 'h,acc\n"0,25","80,5"\n"0,5","93,25"\n"1,5","94,5"',
    "thousands": CSV.replace("1800", '"1,800"').replace("5400", '"5,400.0"'),
    "continental thousands": "s;acc\n900;80,5\n1.800;93,25\n5.400;94,5",
    "a title": f"Training time, run B\nbatch,512,lr,0.4\n\n{CSV}",
    "Excel's separator line": "sep=;\n" + CSV.replace(",", ";"),
    "a footer": f"{CSV},\nBest,99\nTotal,\n# 2 GPUs,7\nsaved by hand\n",
    "a repeated header": CSV.replace("5400", "seconds,accuracy\n5400"),
    "Markdown": "| min | acc |\n|---|---|\n| 15 | 80.5 |\n| 30 | 93.25 |\n| 90 | 94.5 |",
    "percent signs": CSV.replace("5\n", "5%\n"),
    "minutes": "Elapsed (min),Val. accuracy\n15,80.5\n30,93.25\n90,94.5",
    "milliseconds": "wallTimeMs,score\n9e5,80.5\n1.8E+06,93.25\n5400000,94.5",
    "units in the cells": "time,acc\n900s,80.5\n30 min,93.25\n1.5h,94.5",
    "a clock": "elapsed,acc\n0:15:00,80.5\n00:30:00.0,93.25\n0 days 01:30:00,94.5",
    "rows without a score": CSV.replace("1800", "1000,\n1100,NaN\n1200\n1800"),
    "newest first": "seconds,accuracy\n5400,94.5\n1800,93.25\n900,80.5",
    "shuffled epochs": "epoch,s,acc\n2,1800,93.25\n1,900,80.5\n3,5400,94.5",
    "many columns": (
        ",step,lr,epoch_time,images/s,time_s,_timestamp,train_loss,acc,val_acc,phase\n"
        + "".join(f"0,1,.1,9,5,{t},{1.8e9 + t},2,99,{score},val\n" for t, score in POINTS)
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way):
    log = read(SAVED[way])
    assert (log.points, log.notes) == (POINTS, [])


@given(
    rows=st.lists(st.tuples(st.floats(0, 1e5), st.floats(-1e3, 1e3)), min_size=1, max_size=20),
    separator=st.sampled_from([",", "\t", ";", " ", ", ", " | "]),
    swapped=st.booleans(),
)
def test_any_run_that_a_program_prints_is_read_back_exactly(rows, separator, swapped):
    points = list(zip(accumulate(row[0] for row in rows), (row[1] for row in rows), strict=True))
    lines = [line[:: -1 if swapped else 1] for line in [("time_s", "score"), *points]]
    text = "\n".join(separator.join(map(str, line)) for line in lines)
    assert read_table(text, Choices()).points == points


@given(st.text('0123456789,;.:\t\n" -e%hs', max_size=60), st.sampled_from(["", "s,acc\n"]))
def test_any_text_gives_points_in_order_or_a_message(text, header):
    try:
        times = [point.time_s for point in read_table(header + text, Choices()).points]
    except UsageError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert times == sorted(times) and times[0] >= 0


DATED = "date,acc\n2027-01-02 10:15:00,80.5\n2027-01-02T10:30Z,93.25\n2027-01-02 12:30+01:00,94.5"
UNIX = "Wall time,Step,Value\n" + "".join(f"{1.8e9 + t},{t},{score}\n" for t, score in POINTS)
TIME_OF_DAY = "time,acc\n10:15:00,80.5\n10:30:00,93.25\n11:30:00,94.5"
TWO_SCORES = "s,val_loss,val_acc\n900,2,80.5\n1800,1,93.25\n5400,0.5,94.5"
TWO_CLOCKS = "train_s,total_s,acc\n800,900,80.5\n1600,1800,93.25\n4800,5400,94.5"


@pytest.mark.parametrize(
    ("text", "message", "choices"),
    [
        (TWO_SCORES, '"val_loss" and "val_acc" could each be .* --score', {"score": "Val Acc"}),
        (TWO_CLOCKS, '"train_s" and "total_s" could each be .* --time', {"time": "total_s"}),
        (
            CSV.replace("seconds", "Zeit"),
            "none is plainly the time",
            {"time": "zeit", "time_unit": "s"},
        ),
        (CSV.replace("seconds", "epoch_secs"), "none is plainly", {"time": "epoch_secs"}),
        ("time,score\n15,80.5\n30,93.25\n90,94.5", "no unit.* --time-unit", {"time_unit": "min"}),
        (DATED, "holds dates.* --start", {"start": "2027-01-02T10:00"}),
        (UNIX.replace(".0,", "000000,"), "holds dates", {"start": "1800000000"}),
        (TIME_OF_DAY, "may hold the time of day.* --start", {"start": "10:00:00"}),
        (UNIX, "holds dates.* --start", {"start": "1800000000"}),
    ],
)
def test_what_is_ambiguous_gets_a_message_and_an_option_settles_it(text, message, choices):
    with pytest.raises(UsageError, match=message):
        read(text)
    assert read(text, **choices).points == POINTS


def test_dates_may_count_from_the_first_row_even_if_it_has_no_score():
    assert read(UNIX.replace("Value\n", "Value\n1.8e9,0,\n"), start="first").points == POINTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no scores"),
        ("seconds,accuracy\n", "found no scores"),
        ("900,80.5\n1800,93.25", "a header that names a time and a score"),
        ("epoch,accuracy\n1,80.5", "none is plainly the time"),
        (CSV.replace("93.25", "9e.25"), 'line 3 has "9e.25" where a score should be'),
        (CSV.replace("1800", ""), 'line 3 has "" where a time should be'),
        (CSV.replace("1800", "-5"), "line 3 .* where a time should be"),
        (CSV.replace("1800", "30:00"), "line 3 .* where a time should be"),
        (CSV.replace(".", ","), "line 2 has more cells"),
        (CSV.replace("80.5", '"80.5'), "quotation mark"),
        (CSV + "20,95\n", "goes back from 90.0 min to 20.0 s at line 5"),
        ("epoch,seconds,acc\n1,12,80\n2,11,90\n3,10,95", "not each epoch's own"),
        (CSV + "accuracy,seconds\n95,9000", "line 5 repeats the header in another order"),
        ("s\tacc\n1,800\t94", "decimals or thousands"),
        ("s\tacc\n1,5\t94.5", "not written as the other numbers"),
        ("s,acc,acc\n1,2,3", "could each be the score"),
        (CSV.replace("1800,", "1800;"), "line 3 is not separated as the others"),
        ("s,metric,value\n10,loss,2\n10,acc,0.5", "several runs or series"),
        ("seed,s,acc\n0,10,80\n1,11,95", "several runs"),
        (CSV.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(content, message):
    with pytest.raises(UsageError, match=f"log.csv.*{message}"):
        read(content)


def test_a_log_past_the_limit_is_refused_unread():
    with open("huge.csv", "wb") as file:
        file.truncate(files.MAX_LOG_BYTES + 1)
    with pytest.raises(UsageError, match="over 100 MB"):
        files.read_log(Path("huge.csv"), Choices())
    with pytest.raises(UsageError, match="may have 1,000,000 lines"):
        read(CSV + "\n" * 1_000_000)


def test_equal_lengths_of_epochs_are_not_taken_for_the_time_since_the_start():
    with pytest.raises(UsageError, match="same in every row"):
        read("epoch,time,val_acc\n1,12s,80\n2,12s,90\n3,12s,95\n")


def test_a_loss_does_not_meet_a_target_that_is_meant_for_an_accuracy():
    Path("log.csv").write_text("seconds,train_acc,val_loss\n10,80,1.2\n20,95,0.4\n")
    with pytest.raises(UsageError, match="meant for another score"):
        loaderbench.score("log.csv", 94)
