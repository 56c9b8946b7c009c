"""The pytest plugin. pytest loads it in every run, so it imports the rest of clref only once it is used."""

import inspect
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("clref")
    group.addoption("--clref-device", metavar="INDEX|NAME", help="A device of `clref devices`.")
    group.addoption("--clref-examples", type=int, metavar="N", help="Cases for each spec.")
    group.addoption("--clref-seed", type=int, metavar="N", help="The seed of the random cases.")
    group.addoption(
        "--clref-sanitize", action="store_true", default=None, help="Always run the emulator too."
    )
    group.addoption("--clref-save-to", metavar="FOLDER", help="For failing cases. Default: clref-failures.")
    group.addoption(
        "--clref-cases", action="append", default=[], metavar="FOLDER", help="Saved cases to run as tests."
    )
    parser.addini("clref_cases", "Folders of saved cases to run as tests.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    for folder in _case_folders(config):
        if not any(folder.rglob("*.npz")) and (not folder.is_dir() or config.getoption("clref_cases")):
            raise pytest.UsageError(
                f"there are no saved cases in {folder}; copy .npz files from clref-failures"
            )
        # A run of some chosen tests leaves the folders of the ini file alone.
        is_due = config.getoption("clref_cases") or config.args_source != pytest.Config.ArgsSource.ARGS
        if is_due and not any(folder.is_relative_to(Path(each).resolve()) for each in config.args):
            config.args.append(str(folder))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix == ".npz" and any(
        map(file_path.resolve().is_relative_to, _case_folders(parent.config))
    ):
        return _SavedFile.from_parent(parent, path=file_path)
    return None


@pytest.fixture(scope="session")
def clref_device(request: pytest.FixtureRequest) -> Any:
    """The open device, with pyopencl's `context` and `queue`. Without one the test fails; it never skips."""
    from clref.opencl_backend.runtime.device import open_device

    return open_device(request.config.getoption("clref_device"))


@pytest.fixture
def clref_verify(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """`clref.verify` with the options of this run, which fails the test unless the verdict is a pass."""

    def run(spec: Path | str | None = None, /, **keys: Any) -> Any:
        __tracebackhide__ = True
        from clref.conformance.verify.runner import verify
        from clref.layouts.errors import Error, printable

        names = ("device", "examples", "seed", "sanitize", "save_to")
        chosen = {
            name: value for name in names if (value := request.config.getoption(f"clref_{name}")) is not None
        }
        # xdist already keeps every core busy.
        shared: dict[str, Any] = {"jobs": 1} if "PYTEST_XDIST_WORKER" in os.environ else {}
        try:
            summary = verify(spec and request.path.parent / spec, **shared | keys | chosen)
            summary.assert_passed()
            return summary
        except (Error, AssertionError) as error:
            message = printable(str(error))
        pytest.fail(message, pytrace=False)

    return run


def spec_test(spec: Path | str | None = None, /, **keys: Any) -> Callable[..., None]:
    """A test of a spec, in one line: `test_relu = clref.spec_test("relu.toml")`, relative to the caller."""
    path = spec and Path(inspect.stack(0)[1].filename).resolve().parent / spec

    def test(clref_verify: Callable[..., Any]) -> None:
        clref_verify(path, **keys)

    # So that it can stand in a class too.
    return staticmethod(test)


def _case_folders(config: pytest.Config) -> list[Path]:
    given = [config.invocation_params.dir / each for each in config.getoption("clref_cases")]
    return [each.resolve() for each in given or config.getini("clref_cases")]


class _SavedFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _SavedCase.from_parent(self, name="replay")


class _SavedCase(pytest.Item):
    def runtest(self) -> None:
        from clref.conformance.replay import replay_current
        from clref.layouts.errors import Error, printable

        try:
            replay_current(
                self.path, self.config.rootpath, self.config.getoption("clref_device")
            ).assert_passed()
            return
        except (Error, AssertionError) as error:
            message = printable(str(error))
        pytest.fail(message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name
