"""Collections neither end a wait early nor hide a signal of the program's."""
import pytest

from support.scenarios import ENOUGH_RECLAIMED, collect, names, program_fixture, remarks

program = program_fixture("waits.c")


@pytest.mark.parametrize("name", names("waits.c", but="deaf_"))
def test_waits_are_as_natively(work, program, name):
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


def test_a_thread_that_cannot_be_stopped_ends_only_the_collection(work, program):
    result = collect(work, program, "deaf_thread_spins")
    assert result.reclaimed == 0
    assert "never reached the safepoint" in remarks(result)
