from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from clref import Layout
from clref.conformance.core.archive import Archive

SVG = "{http://www.w3.org/2000/svg}"


def test_a_saved_case_is_laid_over_the_map(cli):
    layout, guard = Layout.parse("f32:b_fs_yx_fsv16:1x17x9x9:x=1"), 64
    before = np.full(layout.size_slots + 2 * guard, -1, np.float32)
    expected = before.copy()
    expected[guard + layout.offsets()] = 1
    actual = expected.copy()
    unwritten, margin = layout.offset(f=16, y=8, x=2), layout.offset(f=16, y=8, x=9)
    actual[[guard + unwritten, guard + margin, -1]] = -1, 5, 5
    arrays = {"before_output": before, "expected_output": expected, "actual_output": actual}
    description = {
        "version": 1,
        "kind": "check",
        "tensors": {"output": str(layout)},
        "guard_bytes": 4 * guard,
        "exact_nan": True,
    }
    path = Archive(description, {name: array.view(np.uint8) for name, array in arrays.items()}).save(
        Path(), "case"
    )
    path = path.rename("<b>&.npz")
    output = cli("map", path)
    assert "!16" in output and "!." in output and "mismatches: 2" in output and "past the end" in output
    cli("map", layout, "--case", path, "-o", "map.svg")
    root = ElementTree.parse("map.svg").getroot()
    wrong = {
        int(g.get("data-offset")): g[0].text
        for g in root.findall(f"{SVG}g[@data-offset]")
        if "wrong" in g.get("class")
    }
    assert list(wrong) == [unwritten, margin] and "never written; expected 1.0" in wrong[unwritten]
    assert "<b>&.npz" in root.get("aria-label")
    assert "no tensor in" in cli("map", "f32:bfyx:1x1x1x1", "--case", path, status=2)
    assert "unknown tensor" in cli("map", path, "--tensor", "input0", status=2)
