import json
import subprocess
import sys
from pathlib import Path

LOG = Path(__file__).parents[1] / "layouts" / "spellings" / "samples" / "onednn_verbose.log"


def test_a_log_line_is_explained_tensor_by_tensor(cli):
    lines = LOG.read_text().splitlines()
    tensors = json.loads(cli("explain", lines[1], "--json"))["tensors"]
    assert {name: facts["size_elements"] for name, facts in tensors.items()} == {"src": 510, "dst": 960}
    assert "offset 240" in cli("explain", lines[1], "--tensor", "dst", "--at", "f=16")
    assert "--tensor" in cli("explain", lines[1], "--at", "f=16", status=2)
    assert "base offset" in cli("explain", lines[-1], status=2)


def test_translate(cli):
    facts = json.loads(cli("translate", "NCHW16c", "--shape", "2x16x3x5", "--json"))
    assert (facts["TensorRT"], facts["same bytes"]) == ("kCHW16", ["byxf"])
    assert "same bytes" in cli("translate", "HWC32", "byxf_af32")
    assert "differ" in cli("translate", "HWC64", "byxf_af32", status=1)
    assert "at offset" in cli("translate", "f16:nChw16c:2x17x3x5", "nhwc", status=1)
    assert "ambiguous" in cli("translate", "NC4HW4", "--shape", "2x5x3x3", status=2)
    assert "b_fs_yx_fsv4" in cli("translate", "NC4HW4", "--shape", "1x5x3x3")
    assert "2x17x3x5" in cli("translate", "[b:2, f:17, x:5, y:3, z:1]")
    assert "b_fs_yx_fsv16" in cli("translate", "out:f32_nChw16c")


def test_the_layout_commands_need_neither_opencl_nor_hypothesis():
    modules = ", ".join(
        f"clref.cli.{name}" for name in ("explain", "map", "translate", "convert", "diff", "identify")
    )
    modules += ", clref.conformance.debugger.formula_check"
    code = f"import sys, {modules}; sys.exit(bool({{'pyopencl', 'hypothesis', 'rich'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
