import os
import subprocess
import sys

import pytest

from clref.opencl_backend.runtime.discovery import find_device


@pytest.fixture
def pocl():
    return find_device("pocl")


@pytest.fixture
def start(tmp_path):
    """Starts Python with nothing in its environment that chooses a device, other than what is given."""
    processes = []

    def start(*arguments, **environment):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in ("CLREF_DEVICE", "OCL_ICD_FILENAMES", "OCL_ICD_VENDORS")
        }
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=inherited | {name: str(value) for name, value in environment.items()},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def python(start):
    """The same, run to its end."""

    def run(*arguments, **environment):
        process = start(*arguments, **environment)
        printed = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, *printed)

    return run
