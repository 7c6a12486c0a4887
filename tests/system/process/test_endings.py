"""Every ending gives a report, and keeps its status."""
from pathlib import Path

import pytest

from support import BILGE
from support.scenarios import DECOY, ENOUGH_RECLAIMED, check, collect, names, program_fixture

program = program_fixture("endings.c")


@pytest.mark.parametrize("name", names("endings.c", "by_"))
def test_ending_is_checked(work, program, name):
    assert check(work, program, name).lost == DECOY
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name", names("endings.c", "crash_"))
def test_crash_keeps_its_signal(work, program, name):
    result = check(work, program, name)
    assert result.status < 0 and not result.process["checked"]
    after_freeing = collect(work, program, name)
    assert (after_freeing.status, after_freeing.process["checked"]) == (result.status, name != "crash_by_sigkill")


def test_core_dump_holds_no_reservation(work, program):
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("core dumps go elsewhere")
    work.execute("sh", "-c", 'ulimit -c unlimited && exec "$@"', "sh", BILGE, "collect", "--threshold=1M", program,
                 "crash_by_fault", "waste")
    core, = work.folder.glob("core*")
    assert core.stat().st_size < 100 << 20
    assert "scenario_crash_by_fault" in work.execute("gdb", "-nx", "-batch", "-ex", "backtrace", program, core).out
