"""Lists of paths and labels as people and spreadsheets save them."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loaderbench.data.lists import MAX_LIST_BYTES, list_file
from loaderbench.errors import UsageError

CLEAN = "path,label,split\na/1.jpg,cat,train\nb 2.jpg,sea lion,train\né.png,cat,val\n"
ROWS = [("a/1.jpg", "cat", "train"), ("b 2.jpg", "sea lion", "train"), ("é.png", "cat", "val")]
TWO = "path,label\n1.jpg,cat\n2.jpg,dog\n"


def listing_of(text, name="list.csv"):
    Path(name).write_bytes(text.encode())
    return list_file(Path(name))


def rows_of(listing):
    return [
        (listing.names[i], listing.classes[listing.labels[i]], split)
        for split, indices in (("train", listing.train), ("val", listing.validation))
        for i in indices
    ]


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "excel": "\ufeffsep=,\r\n" + CLEAN.replace("\n", ",,\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Our photos, by class\nLabel\n\n" + CLEAN,
    "remark under the header": CLEAN.replace("split\n", "split\n# checked in June\n"),
    "units under the header": CLEAN.replace("split\n", "split\n,(name),\n"),
    "total": CLEAN + "Total,3,\n",
    "other names": CLEAN.replace("path,label,split", "File Name,Class_Name,SET"),
    "no header": CLEAN.partition("\n")[2],
    "joined files": CLEAN.replace("é.png", "path,label,split\né.png"),
    "letter case": CLEAN.replace("cat,val", "Cat,Validation").replace("n,train", "n,TRAINING"),
    "windows paths": CLEAN.replace("a/1", ".\\a\\1"),
    "wide letters and NUL": CLEAN.replace("cat,train", "\uff43at\0,train"),
    "repeated row": CLEAN + "./a/1.jpg,cat,train\n",
    "index and more columns": ",label,size,split,path\n"
    + "".join(f"{i},{row[1]},9,{row[2]},{row[0]}\n" for i, row in enumerate(ROWS)),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_reads_the_same_however_it_was_saved(form):
    assert rows_of(listing_of(SAVED_AS[form])) == ROWS


def test_json_lines_read_like_a_table():
    lines = [
        json.dumps({"Split": split, "image": path, "label": label}) for path, label, split in ROWS
    ]
    assert rows_of(listing_of("\r\n\r\n".join(lines), "list.JSONL")) == ROWS


def test_a_number_is_one_class_however_it_is_written():
    listing = listing_of("1.jpg 3\n2.jpg 3.0\n3.jpg 3E+00\n4.jpg 1\n5.jpg 1.000\n", "list.txt")
    assert [label for _, label, _ in rows_of(listing)] == ["1", "1.000", "3", "3", "3"]


def test_single_letters_keep_their_case():
    assert listing_of("1.jpg,A\n2.jpg,a\n").classes == ["A", "a"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (TWO + "3.jpg,Cat\n", '"Cat" is read as "cat"'),
        (TWO + "3.jpg,cat\n4.jpg,dog\n5.jpg,dgo\n", '1 label with only one image, such as "dgo"'),
        (TWO.replace("label", "width"), "the labels are from column 2"),
        (TWO + "1.jpg,cat\n", "Ignored 1 repeated row."),
        (CLEAN + "9.jpg,cat,test\n", "Not used: 1 row of test."),
    ],
)
def test_a_guess_is_reported(text, note):
    assert note in " ".join(listing_of(text).notes)


def test_a_test_split_without_labels_is_not_used():
    listing = listing_of(CLEAN + "9.jpg,,test\n")
    assert rows_of(listing) == ROWS
    assert "Not used: 1 row of test." in listing.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row names an image"),
        (TWO + "3.jpg,\n", "line 4 has no label for 3.jpg"),
        (TWO + "3.jpg,NaN\n", 'line 4 has "NaN" in place of one label'),
        (TWO + "3.jpg,#N/A\n", 'line 4 has "#N/A" in place of one label'),
        (TWO + "3.jpg,tench, Tinca tinca\n", "line 4 has more than 2 cells"),
        (TWO + "3.jpg;cat\n", 'line 4 has "3.jpg;cat" where the path'),
        (TWO + "total_3,cat\n", 'line 4 has "total_3" where the path'),
        (TWO + '3.jpg,"cat\n4.jpg,dog\n', "quotation mark"),
        (TWO.replace("1.jpg", "1"), 'line 2 has "1" where the path'),
        (TWO + "1.jpg,dog\n", "lines 2 and 4 disagree about 1.jpg"),
        (TWO.replace("dog", "cat"), "at least two different labels"),
        (CLEAN + "./a/1.jpg,cat,val\n", "lines 2 and 5 disagree"),
        (CLEAN + "3.jpg,cat,trian\n", 'line 5 has the split "trian"'),
        (CLEAN + "3.jpg,fox,val\n", 'line 5 has the label "fox"'),
        ("1.jpg cat\n2.jpg sea lion\n", "line 2 has more than 2 cells"),
        ("path,label,label\n1.jpg,a,b\n", "several columns are named label"),
        ("path,width,height\n1.jpg,3,4\n", "cannot tell which column"),
        ("photo,mask,label\n1.jpg,1.png,cat\n", "several columns hold image names"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=f"list.csv: .*{message}"):
        listing_of(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"path": "1.jpg", "label": [1, 2]}', "in place of one label"), ("[1]", "not a JSON object")],
)
def test_a_wrong_json_line_is_named(line, message):
    with pytest.raises(UsageError, match=f"line 2 .*{message}"):
        listing_of(f'{{"path": "0.jpg", "label": 0}}\n{line}\n', "list.jsonl")


def test_another_encoding_is_refused_with_the_fix():
    Path("list.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(UsageError, match='Save it as "CSV UTF-8"'):
        list_file(Path("list.csv"))


def test_a_list_past_the_limit_is_refused_unread():
    with Path("list.csv").open("wb") as file:
        file.write(b"\xff")
        file.truncate(MAX_LIST_BYTES + 1)
    with pytest.raises(UsageError, match="a list may be at most"):
        list_file(Path("list.csv"))


def test_paths_start_from_the_list_even_if_it_is_a_link(photos, read, tmp_path):
    root = photos(*(path for path, _, _ in ROWS))
    (tmp_path / "blob").write_bytes(CLEAN.encode())
    (root / "list.csv").symlink_to(tmp_path / "blob")
    scanned = read(root / "list.csv")
    assert scanned.classes_by_name("train") == {"a/1.jpg": "cat", "b 2.jpg": "sea lion"}
    assert scanned.classes_by_name("validation") == {"é.png": "cat"}


def test_missing_files_are_named_without_their_absolute_path(photos, read):
    root = photos(*(f"{i}.jpg" for i in range(18)))
    names = [*(f"{i}.jpg" for i in range(19)), "nul\0.jpg"]
    (root / "list.csv").write_text("".join(f"{root}/{n},{i % 2}\n" for i, n in enumerate(names)))
    facts = read(root / "list.csv").facts
    assert sorted(file.name for file in facts.left_out) == [".../18.jpg", ".../nul\0.jpg"]
    assert facts.train + facts.validation == 18


words = st.from_regex(r"x[a-zé,;|\"']{0,4}( [a-z]{1,3})?", fullmatch=True)


@settings(max_examples=60)
@given(st.dictionaries(words, words, min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_saves_is_read_back(tmp_path_factory, labels, delimiter):
    rows = {f"{name}.jpg": label for name, label in labels.items()} | {"other.jpg": "other"}
    file = tmp_path_factory.getbasetemp() / "written.csv"
    with file.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, delimiter=delimiter).writerows([("path", "label"), *rows.items()])
    assert {path: label for path, label, _ in rows_of(list_file(file))} == rows
