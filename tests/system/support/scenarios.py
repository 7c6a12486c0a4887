"""Runs the scenarios of tests/programs/scenarios natively and under bilge."""
import re

import pytest

from support import PROGRAMS, Workspace

CANNOT_RUN_HERE = 77
DECOY = (1, 777)
ENOUGH_RECLAIMED = 8 << 20  # of the 32 MB that a scenario wastes


def names(source, prefix="", but=()):
    text = (PROGRAMS / "scenarios" / source).read_text()
    found = re.findall(r"^(?:SCENARIO|WAIT|ENDING|GIVES_UP)\((\w+)", text, re.M)
    return [name for name in found if name.startswith(prefix) and not name.startswith(but)]


def program_fixture(source, *flags):
    @pytest.fixture(scope="module")
    def program(tmp_path_factory):
        return Workspace(tmp_path_factory.mktemp("program")).build(f"scenarios/{source}", *flags)
    return program


def as_natively(work, command, *words, **options):
    """Runs `bilge command…` on the words, and requires the status and output of a native run."""
    options = {"timeout": 30} | options
    native = work.execute(*words, **options)
    if native.status == CANNOT_RUN_HERE:
        pytest.skip("this machine lacks the feature or the privilege")
    assert "ok\n" in native.out and "failed" not in native.out, native
    result = work.report(*command, *words, **options)
    assert (result.status, result.out) == (native.status, native.out), result.err
    return result


def check(work, *words, **options):
    return as_natively(work, ["run"], *words, **options)


def collect(work, *words, **options):
    """Discards, since spilling forgives a missed root."""
    return as_natively(work, ["collect", "--discard", "--threshold=1M"], *words, "waste", **options)


def remarks(result):
    return " ".join(str(value) for process in result.processes for key, value in process.items()
                    if key not in ("leaks", "command"))
