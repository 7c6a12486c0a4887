"""Installed programs behave as they do natively, and lose what Valgrind says that they lose."""
import re
import shlex
import subprocess

import pytest

from support import PROGRAMS, skip_if_landlocked

COMMANDS = dict(line.split("\t") for line in (PROGRAMS / "debian.tsv").read_text().splitlines())
FIXED_HASHES = {"PERL_HASH_SEED": "0", "PYTHONHASHSEED": "0"}


def lost_under_valgrind(work, command):
    work.execute("valgrind", "--undef-value-errors=no", "--child-silent-after-fork=yes", "--log-file=valgrind.log",
                 *command, env=FIXED_HASHES)
    log = (work / "valgrind.log").read_text().replace(",", "")
    assert "HEAP SUMMARY" in log
    rows = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+) blocks", log)
    return sum(int(blocks) for _, blocks in rows), sum(int(size) for size, _ in rows)


@pytest.mark.parametrize("name", COMMANDS)
def test_program(work, name):
    subprocess.run([PROGRAMS / "debian-inputs.sh"], cwd=work.folder, check=True)
    command = shlex.split(COMMANDS[name])
    native = work.execute(*command, env=FIXED_HASHES)
    checked = work.report("run", "--", *command, env=FIXED_HASHES)
    collected = work.report("collect", "--threshold=64K", "--", *command, env=FIXED_HASHES)
    assert (checked.status, checked.out) == (collected.status, collected.out) == (native.status, native.out)
    skip_if_landlocked(checked)
    assert checked.lost == lost_under_valgrind(work, command)


def test_fontconfig_hides_pointers_and_is_neither_harmed_nor_blamed(work):
    program = work.build("core/font_patterns.c", "-l:libfontconfig.so.1")
    result = work.report("collect", "--threshold=1M", program)
    assert (result.status, result.out) == (0, "ok\n")
    assert result.process["collector"]["collections"] > 3
    gate = work.bilge("gate", "--strict", program)
    assert gate.status == 0 and "suppressed" in gate.err
