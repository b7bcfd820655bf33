"""The page in a real browser, at a phone's width."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from made_up import Planted, result
from made_up_grids import setting

from loaderbench.analysis.summary import summarise
from loaderbench.records import Failure
from loaderbench.report.publish import write_report

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# The page's own policy stops every request and reports it here. Only this script is let in.
PROBE = """script-src 'nonce-probe'; \\1<script nonce="probe">
const requests = [];
addEventListener("securitypolicyviolation", event => requests.push(event.effectiveDirective));
addEventListener("load", () => setTimeout(() => {
  document.querySelectorAll("details").forEach(details => details.open = true);
  const {scrollWidth, clientWidth} = document.documentElement;
  parent.postMessage(JSON.stringify({overflow: scrollWidth - clientWidth, requests}), "*");
}, 100));
</script>"""
# A headless window is never narrower than 500 pixels, but a frame can be.
PHONE = """<output></output>
<script>onmessage = event => document.querySelector("output").textContent = event.data</script>
<iframe src="probed.html" width="360" height="700"></iframe>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    loaders = [
        setting("Long" * 30, 1000 + 50 * n, workers=n // 2, mode="mode" * 20 + str(n % 2))
        for n in range(8)
    ]
    loaders.append(Planted("broken", entry={"failure": Failure("x" * 300)}))
    made = result(loaders, rounds=2, command="loaderbench compare --loaders " + "y" * 300)
    return write_report([summarise(made)], tmp_path_factory.mktemp("report")).read_text()


def on_a_phone(page, folder):
    (folder / "probed.html").write_text(re.sub("(default-src 'none'[^>]*>)", PROBE, page))
    (folder / "phone.html").write_text(PHONE)
    options = [f"--user-data-dir={folder / 'profile'}", "--virtual-time-budget=5000", "--dump-dom"]
    command = [CHROMIUM, *FLAGS, *options, (folder / "phone.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))


def test_the_page_fits_a_phone_and_asks_for_nothing_outside_itself(page, tmp_path):
    assert on_a_phone(page, tmp_path) == {"overflow": 0, "requests": []}


def test_the_probe_sees_a_planted_overflow_and_request(page, tmp_path):
    planted = page.replace("<main>", '<main><img src="a.png"><div style="width: 900px">a</div>')
    found = on_a_phone(planted, tmp_path)
    assert found["overflow"] > 500
    assert set(found["requests"]) == {"img-src"}
