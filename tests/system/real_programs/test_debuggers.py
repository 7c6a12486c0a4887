"""gdb and strace work on a program whose memory is being collected."""
import re

from support import BILGE
from support.scenarios import ENOUGH_RECLAIMED, program_fixture

program = program_fixture("debugged.c", "-O0")
COLLECT = ["collect", "--threshold=1M"]


def debug(work, program, *commands):
    words = [word for command in commands for word in ("-ex", command)]
    wrapper = f"set exec-wrapper {BILGE} {' '.join(COLLECT)} --exec --output=report.txt"
    result = work.execute("gdb", "-nx", "-batch", "-ex", wrapper, *words, "--args", program, "rounds", "waste")
    assert "ok\n" in result.out and "exited normally" in result.out, result
    assert "reclaimed" in (work / "report.txt").read_text()
    return result.out


def frames(text):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+)", text, re.M)


def test_gdb_breaks_steps_and_shows_the_stack(work, program):
    out = debug(work, program, "break landmark if round == 2", "run", "next", "backtrace", "finish", "continue")
    assert frames(out) == ["landmark", "scenario_rounds", "main"]
    assert "Value returned is $1 = 4" in out
    assert "SIG33" not in out


def test_gdb_sees_through_a_blocking_call(work, program):
    out = debug(work, program, "tcatch syscall clock_nanosleep", "run", "backtrace", "continue")
    assert frames(out)[-3:] == ["nap", "scenario_rounds", "main"]
    assert all(re.search("sleep|syscall_cancel|safepoint_call_parked", frame) for frame in frames(out)[:-3]), out


def test_gdb_runs_under_bilge(work, program):
    result = work.report(*COLLECT, "gdb", "-nx", "-batch", "-ex", "break landmark", "-ex", "run", "-ex", "delete",
                         "-ex", "continue", "--args", program, "rounds", "waste")
    assert "landmark (round=" in result.out and "exited normally" in result.out
    assert result.reclaimed >= ENOUGH_RECLAIMED


def test_strace_follows_it(work, program):
    result = work.execute("strace", "-f", "-o", "trace", BILGE, *COLLECT, "--output=report.txt", program, "rounds",
                          "waste")
    assert (result.status, result.out) == (0, "ok\n")
    assert 'write(1, "ok\\n", 3' in (work / "trace").read_text()
    assert "reclaimed" in (work / "report.txt").read_text()
