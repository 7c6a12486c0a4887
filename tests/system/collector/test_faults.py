"""No failure inside bilge frees a live block or hangs the program."""
import json
import os
import pty
import re

import pytest

from support import BILGE, LIBRARY
from support.scenarios import CANNOT_RUN_HERE, ENOUGH_RECLAIMED, program_fixture

program = program_fixture("everywhere.c")
saboteur = program_fixture("saboteur.c", "-lseccomp")

CALLS = """clone close_range fcntl fstat getdents64 getsockopt ioctl madvise mmap mprotect munmap newfstatat
    openat pipe2 poll prctl pread64 read readlinkat recvfrom rt_tgsigqueueinfo setsockopt tee wait4
    write""".split()


def sabotage(work, saboteur, program, *how):
    """Returns how many calls were hit."""
    options = f"BILGE_OPTIONS=collect=1:discard=1:threshold=1M:output={work / 'report.json'}"
    result = work.execute(saboteur, *how, "/usr/bin/env", f"LD_PRELOAD={LIBRARY}", options, program, "everywhere",
                          "waste", timeout=60)
    if result.status == CANNOT_RUN_HERE:
        pytest.skip("this kernel hands no system call to a supervisor")
    assert (result.status, result.out) == (0, "ok\n"), result.err
    return int(re.search(r"sabotaged (\d+)", result.err)[1])


@pytest.mark.parametrize("call", CALLS)
def test_a_system_call_fails(work, saboteur, program, call):
    assert sum(sabotage(work, saboteur, program, "fail", call, one_in) for one_in in (1, 8)) > 0


@pytest.mark.parametrize("call", ["openat", "pread64", "mprotect", "write"])
def test_the_snapshot_is_killed(work, saboteur, program, call):
    assert sabotage(work, saboteur, program, "kill", call, 1) > 0
    process, = json.loads((work / "report.json").read_text())["processes"]
    assert process["collector"]["reclaimed_bytes"] >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_slow_check_shows_progress_on_a_terminal(work, saboteur, on_terminal):
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    result = work.execute(saboteur, "delay", "pread64", 1, BILGE, "run", work.build("report/assorted.c"), "secret",
                          stderr=writer)
    os.write(writer, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
    if result.status == CANNOT_RUN_HERE:
        pytest.skip("this kernel hands no system call to a supervisor")
    assert b"sabotaged 1" in text and b"9 bytes in 1 block lost" in text
    assert (b"bilge: checking the heap\r\033[K" in text) == (b"checking" in text) == on_terminal
