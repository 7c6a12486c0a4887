"""A stop needs none of the program's stacks, and a scan survives whatever it has done to its memory."""
import pytest

from support.scenarios import DECOY, ENOUGH_RECLAIMED, as_natively, check, collect, names, program_fixture

stacks = program_fixture("stacks.c")
unreadable = program_fixture("unreadable.c")


@pytest.mark.parametrize("name", names("stacks.c"))
def test_stacks(work, stacks, name):
    assert check(work, stacks, name).lost == ((0, 0) if name.startswith("clean_") else DECOY)
    assert collect(work, stacks, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name", names("unreadable.c", but="lost_"))
def test_unreadable_memory(work, unreadable, name):
    result = check(work.checking, unreadable, name)
    assert result.lost == DECOY and all(process["checked"] for process in result.processes)
    assert collect(work, unreadable, name).reclaimed >= ENOUGH_RECLAIMED


def test_a_lost_block_with_a_guard_is_reported(work, unreadable):
    assert as_natively(work, ["run", "--show-contents"], unreadable, "lost_guarded_block").lost == (2, DECOY[1] + 65536)
    assert collect(work, unreadable, "lost_guarded_block").reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("tables", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"])
def test_dead_stack_hides_nothing_from_exit(work, tables):
    program = work.build("scenarios/roots.c", tables)
    assert check(work, program, "dead_stack_after_coroutine").lost == DECOY


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_waiting_thread_keeps_nothing_that_its_dead_frames_held(work, level):
    assert check(work, work.build("gate/sleepers.c", level, "-Wl,-z,now")).lost == (8, 80)
