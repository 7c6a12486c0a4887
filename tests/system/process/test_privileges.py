"""What the program gives up, bilge gives up too, and goes on working."""
import pytest

from support.scenarios import DECOY, ENOUGH_RECLAIMED, as_natively, check, collect, names, program_fixture

program = program_fixture("privileges.c")


@pytest.mark.parametrize("name", names("privileges.c", but=("child_", "unchecked_")))
def test_nothing_is_kept(work, program, name):
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name", ["effective_user", "new_privileges", "jail_has_no_way_out"])
def test_nor_by_the_thread_that_refreshes_reports(work, program, name):
    assert as_natively(work, ["run", "--every=1h"], program, name).lost == DECOY


def test_a_child_that_is_born_in_jail_is_checked(work, program):
    assert [process["lost"]["bytes"] for process in check(work, program, "child_in_jail").processes] == [777] * 2


def test_a_jail_that_could_only_be_seen_out_of_is_not_checked(work, program):
    process = collect(work, program, "unchecked_jail_without_right_to_mount").process
    assert not process["checked"] and "/proc" in process["cause"]
