import pytest
from click.testing import CliRunner

from clref.cli.main import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in a scratch folder, and insist on its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result.stdout if "--json" in arguments else result.output

    return run
