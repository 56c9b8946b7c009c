import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from clref import OpenCL, Reference
from clref.cli.main import main
from clref.opencl_backend.selection import registry

settings.register_profile(
    "clref", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("clref")


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Runs `clref ARGS...` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], "", catch_exceptions=False)


@pytest.fixture
def cli(run_cli):
    """Runs a command in a scratch folder, insists on its exit status, and gives what it printed."""

    def run(*arguments, status=0):
        result = run_cli(*arguments)
        assert result.exit_code == status, result.output
        return result.stdout if "--json" in arguments else result.output

    return run


@pytest.fixture
def register():
    """`clref.register`, undone after the test."""
    names = []

    def register_for_now(kind):
        names.append(registry.register(kind).name)
        return kind

    yield register_for_now
    for name in set(names):
        registry.unregister(name)


@pytest.fixture(scope="module", params=["reference", "opencl"])
def engine(request):
    return Reference() if request.param == "reference" else OpenCL(specialised=False)
