import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import clref

ROOT = Path(__file__).parents[2]
FOLDERS = ("layouts", "reference", "opencl_backend", "conformance")


def test_the_wheel_holds_every_file_even_without_the_symlinks(tmp_path):
    copy, unwanted = tmp_path / "copy", shutil.ignore_patterns("__pycache__", *FOLDERS)
    for folder in ("clref", *FOLDERS):
        shutil.copytree(ROOT / folder, copy / folder, ignore=unwanted)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    sources = [path.relative_to(copy) for path in copy.glob("*/**/*") if path.is_file()]
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-x"],
        cwd=copy,
        check=True,
        capture_output=True,
    )
    (wheel,) = (copy / "dist").iterdir()
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {"clref/" + path.as_posix().removeprefix("clref/") for path in sources}
    assert {Path(name).suffix for name in packed} >= {".py", ".cl", ".h", ".json"}


def test_every_public_name_resolves():
    assert all(getattr(clref, name).__name__ == name for name in clref.__all__)
