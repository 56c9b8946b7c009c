import pytest


@pytest.fixture
def cli(run_cli):
    """Runs a command in a scratch folder, insists on its exit status, and gives what it printed."""

    def run(*arguments, status=0):
        result = run_cli(*arguments)
        assert result.exit_code == status, result.output
        return result.stdout if "--json" in arguments else result.output

    return run
