"""The profile's page. CHROMIUM names a browser that is not on PATH."""

import html.parser
import json
import os
import re
import shutil
import subprocess
import urllib.parse

import pytest
import torch
from torch import nn

import fauxtensor

HOSTILE = "</td><img src=x onerror=\"document.title='run'\"><script>&amp;é"
BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium")

CLICKS = """<script>
const column = (table, i) => [...table.tBodies[0].rows].map(row => row.cells[i]);
const table = document.querySelector("table");
const seen = {title: document.title, images: document.images.length, sizes: []};
for (let click = 0; click < 2; click++) {
  table.tHead.rows[0].cells[6].querySelector("button").click();
  seen.sizes.push(column(table, 6).map(cell => Number(cell.dataset.value)));
}
table.tHead.rows[0].cells[2].click();
seen.modules = column(table, 2).map(cell => cell.textContent);
seen.heights = [...document.querySelectorAll("polygon")].map(area => area.getBBox().height);
document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen)) + "SEEN";
</script>"""


@pytest.fixture(scope="module")
def page():
    with fauxtensor.FakeMode(), torch.device("cuda"), fauxtensor.profile() as profile:
        model = nn.Sequential(*(nn.Linear(64 + i, 65 + i) for i in range(12)))
        model.add_module(HOSTILE.replace(".", "_"), nn.Linear(76, 4096))
        model(torch.randn(8192, 64)).sum().backward()
    return profile.to_html()


def test_names_stay_text_and_nothing_is_fetched(page):
    class Reader(html.parser.HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            assert not {"src", "href", "onerror"} & dict(attributes).keys()

        def handle_data(self, data):
            texts.append(data)

    tags, texts = [], []
    Reader().feed(page)
    assert (tags.count("script"), tags.count("svg"), tags.count("table")) == (1, 1, 4)
    assert "Sequential." + HOSTILE.replace(".", "_") in texts


@pytest.mark.skipif(BROWSER is None, reason="there is no chromium")
def test_a_browser_draws_and_sorts_it(page, tmp_path):
    path = tmp_path / "profile.html"
    path.write_text(page.replace("</body>", CLICKS + "</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [BROWSER, *flags, f"--user-data-dir={tmp_path}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(urllib.parse.unquote(re.search("SEEN(.*)SEEN", shown)[1]))
    assert (seen["title"], seen["images"]) == ("Faux profile", 0)
    descending, ascending = seen["sizes"]
    assert ascending == sorted(descending) == descending[::-1] != descending
    numbered = [
        int(found[1]) for name in seen["modules"] if (found := re.match(r"\w+\.(\d+)", name))
    ]
    assert numbered == sorted(numbered) and 11 in numbered
    assert seen["heights"] == sorted(seen["heights"], reverse=True) and seen["heights"][0] > 250
