import pytest

from tests.reference.emulator import programs


@pytest.fixture
def emulate():
    return programs.emulate


@pytest.fixture
def make_program():
    return programs.program_of
