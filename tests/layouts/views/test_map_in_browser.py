"""The page in headless Chromium, driven over a pipe with real pointer events."""

import json
import os
import select
import shutil
import subprocess

import pytest

from clref import Layout
from clref.layouts.views.buffer_map import BufferMap

pytestmark = pytest.mark.browser

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--window-size=1200,1000"),
)
LIT = """[...document.querySelectorAll(".slot rect")]
    .filter((rect) => getComputedStyle(rect).fill === "rgb(17, 17, 17)")
    .map((rect) => `${rect.classList} ${rect.parentNode.dataset.offset}`)"""


class Page:
    def __init__(self, process):
        self.process, self.pending, self.count, self.session = process, b"", 0, {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self.call("Page.enable")

    def wait_for(self, key, value):
        while True:
            while b"\0" not in self.pending:
                assert select.select([self.process.stdout], [], [], 60)[0], "Chromium does not answer"
                received = os.read(self.process.stdout.fileno(), 1 << 16)
                assert received, "Chromium has ended"
                self.pending += received
            text, _, self.pending = self.pending.partition(b"\0")
            if (message := json.loads(text)).get(key) == value:
                return message

    def call(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        return self.wait_for("id", self.count)["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def open(self, path):
        self.call("Page.navigate", url=path.as_uri())
        self.wait_for("method", "Page.loadEventFired")

    def point_at(self, selector, click=False):
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=box["x"] + 5, y=box["y"] + 5)
        for event in ("mousePressed", "mouseReleased") if click else ():
            self.call(
                "Input.dispatchMouseEvent",
                type=event,
                x=box["x"] + 5,
                y=box["y"] + 5,
                button="left",
                clickCount=1,
            )


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "this test needs Chromium on PATH"
    flags = [
        *FLAGS,
        f"--user-data-dir={tmp_path_factory.mktemp('profile')}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    # Chromium takes commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()


@pytest.mark.parametrize("name", ["map.html", "map.svg"])
def test_pointing_at_a_cell_lights_up_its_twin(page, tmp_path, name):
    layout = Layout.parse("f16:b_fs_yx_fsv16:1x20x3x4:x=1")
    BufferMap(layout).save(tmp_path / name)
    page.open(tmp_path / name)
    for view, offset in (("logical", layout.offset(f=17, y=1, x=2)), ("memory", layout.offset(f=3, y=2))):
        page.point_at(f'[data-offset="{offset}"] .{view}')
        assert page.evaluate(LIT) == [f"logical {offset}", f"memory {offset}"]
    if name == "map.html":
        assert page.evaluate("readout.textContent") == "offset 211 is data at b=0,f=3,y=2,x=0"
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_a_click_goes_to_a_twin_that_is_off_screen(page, tmp_path):
    BufferMap("f32:bfyx:1x1x9x300").save(tmp_path / "map.html")
    page.open(tmp_path / "map.html")
    in_view = (
        """document.querySelector('[data-offset="1800"] .memory').getBoundingClientRect().y < innerHeight"""
    )
    assert not page.evaluate(in_view)
    page.point_at('[data-offset="1800"] .logical', click=True)
    assert page.evaluate(in_view) and "memory 1800" in page.evaluate(LIT)


def test_names_stay_text_in_the_page(page, tmp_path):
    name = '</title></svg><img src=x onerror="window.ran=1"><script>window.ran=1</script>'
    BufferMap("f32:bfyx:1x1x2x2", title=name, notes=(name,), marks={3: name}).save(tmp_path / "map.html")
    page.open(tmp_path / "map.html")
    page.point_at(".wrong .memory")
    assert name in page.evaluate("readout.textContent") and name in page.evaluate("document.title")
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
