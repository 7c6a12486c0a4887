"""Programs that fork at awkward moments, or start processes behind libc's back."""
import pytest

from support.scenarios import DECOY, ENOUGH_RECLAIMED, check, collect, names, program_fixture, remarks

program = program_fixture("children.c")


@pytest.mark.parametrize("name", names("children.c", but=("child_", "idle_")))
def test_parent_is_still_served(work, program, name):
    assert check(work, program, name).lost == DECOY
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name", names("children.c", "child_"))
def test_child_reports_and_reclaims_its_own(work, program, name):
    processes = check(work, program, name).processes
    assert [(process["lost"]["blocks"], process["lost"]["bytes"]) for process in processes] == [DECOY] * 2
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


def test_nothing_is_reclaimed_while_a_clone_shares_the_memory(work, program):
    result = collect(work, program, "idle_while_clone_holds_pointer")
    assert result.reclaimed == 0 and "clone" in remarks(result)
