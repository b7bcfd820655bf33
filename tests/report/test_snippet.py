"""The program that ends a report, and `loaderbench.epochs`, which it calls."""

import ast
import html
import re
import shutil
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from driving import CHECKOUT, SMALL, quick
from made_up import Planted, result
from made_up_grids import setting, summary, workload_grid
from msgspec.structs import replace
from PIL import Image

import loaderbench
from loaderbench.analysis.summary import summarise
from loaderbench.data.cache import Cache
from loaderbench.records import Failure
from loaderbench.report.document import Code
from loaderbench.report.outline import outline
from loaderbench.report.render import as_html


def programs(*summaries):
    blocks = outline(summaries)
    return [b.text for b in blocks if isinstance(b, Code) and b.language == "python"]


def on_the_page(page):
    return html.unescape(re.search('(?s)<code class="language-python">(.*?)</code>', page)[1])


def arguments(program):
    call = next(node for node in ast.walk(ast.parse(program)) if isinstance(node, ast.Call))
    named = {k.arg: k.value.value for k in call.keywords if isinstance(k.value, ast.Constant)}
    return {"spec": call.args[0].value, **named}


def copies():
    items = Cache.at(None).items()
    return {i.folder: i.folder.stat().st_mtime_ns for i in items if i.label.startswith("copy")}


def test_a_real_reports_program_delivers_every_sample_from_the_cached_copy(tmp_path):
    colours = {"blue": (0, 0, 255), "red": (255, 0, 0)}
    for split, count in (("train", 21), ("val", 2)):
        for name, colour in colours.items():
            (folder := tmp_path / "photos" / split / name).mkdir(parents=True)
            for number in range(count):
                Image.new("RGB", (40 + number, 30 + count), colour).save(folder / f"{number}.jpg")
    workload = "classify[size=16,batch_size=8,epochs=2]"
    ran = quick("torch[workers=1]", data=tmp_path / "photos", workload=workload)
    program = re.search("(?s)```python\n(.*)\n```\n$", (ran.path / "report.md").read_text())[1]
    assert program == on_the_page((ran.path / "report.html").read_text())
    assert str(tmp_path) not in program

    before, children, seen = copies(), set(psutil.Process().children()), []

    def step(batch):
        workers = set(psutil.Process().children()) - children
        assert (len(workers), batch["image"].shape[1:]) == (1, (3, 16, 16))
        assert (batch["image"][:, 0, 0, 0] > 128).tolist() == batch["label"].bool().tolist()
        seen.append(batch["id"].tolist())

    edited = program.replace("'photos'", repr(str(tmp_path / "photos")))
    exec(edited.replace("...  #", "step(batch)  #"), {"step": step})
    assert [len(ids) for ids in seen] == [8, 8, 8, 8, 8, 2] * 2
    first, second = ([n for ids in epoch for n in ids] for epoch in (seen[:6], seen[6:]))
    assert sorted(first) == sorted(second) == list(range(42)) and first != second
    assert set(psutil.Process().children()) <= children
    assert copies() == before != {}


def test_a_plug_ins_copy_is_prepared_if_absent_and_kept_from_being_cleared_meanwhile(tmp_path):
    shutil.copy(CHECKOUT / "examples/my_loader.py", "packed.py")
    cache, given = Cache.at(tmp_path / "cache"), {"data": SMALL, "device": "cpu"}
    with closing(loaderbench.epochs("packed.py:Packed", cache_dir=cache.root, **given)) as epochs:
        assert len(next(iter(next(epochs)))["id"]) == 32
        with pytest.raises(loaderbench.UsageError, match="using the cache"):
            cache.clear()
    assert any("packed.py:Packed" in item.label for item in cache.clear())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("torch[workers=1|2]", "names 2 settings"),
        ("own.py:make", "plain function"),
        ("torch", 'no folder or file "photos"'),
    ],
)
def test_a_wrong_call_is_a_usage_error(spec, message):
    Path("own.py").write_text("def make():\n    return []\n")
    with pytest.raises(loaderbench.UsageError, match=message):
        next(loaderbench.epochs(spec, data="photos", device="cpu"))


def test_the_program_holds_the_leader_with_its_defaults_as_measured():
    (program,) = programs(summary([setting("a", 900), setting("b", 2000, mode="raw")]))
    assert arguments(program) == {
        "spec": "b[workers=2,mode=raw]",
        "data": "photos",
        "workload": "classify",
        "seed": 0,
    }
    assert "put the real one" in program and "telemetry" not in program


def test_a_studys_program_holds_the_winning_workload_too():
    (program,) = programs(*workload_grid())
    assert arguments(program)["workload"] == "classify[batch_size=512,optimizer=adam]"
    assert arguments(program)["spec"].startswith("ffcv")


def test_a_results_text_stays_data():
    text = "x'\"\n\r\u2028```\n</code>{data}\\\x1b)#"
    made = result([Planted(text)], rounds=1, measure="throughput")
    workload = replace(made.workload, spec=text, options={"epochs": text})
    entries = [replace(made.entries[0], options={"path": text})]
    made = replace(made, workload=workload, entries=entries, data=replace(made.data, name=text))
    program = on_the_page(as_html(outline([summarise(made)])))
    assert arguments(program) == {"spec": text, "data": text, "workload": text, "seed": 0}
    constants = [n.value for n in ast.walk(ast.parse(program)) if isinstance(n, ast.Constant)]
    assert constants.count(text) == 4


def test_deep_lakes_program_tells_of_its_telemetry():
    assert programs(summary([Planted("deeplake")]))[0].startswith("# Deep Lake contacts")


def test_there_is_no_program_without_a_ranked_loader():
    failed = Planted("broken", entry={"failure": Failure("it crashed")})
    assert not programs(summary([failed, Planted("short", best_score=0.5)], rounds=1))
    assert not programs(summary([Planted("torch")], rounds=1, plan={"exceeds_memory": True}))
