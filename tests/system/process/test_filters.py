"""Seccomp filters: bilge works under those that let it, and stands down before the others."""
import json

import pytest

from support import BILGE
from support.scenarios import DECOY, ENOUGH_RECLAIMED, check, collect, names, program_fixture, remarks

program = program_fixture("filters.c", "-lseccomp")


@pytest.mark.parametrize("name", names("filters.c", but="strict_"))
def test_works_under_a_filter_that_allows_enough(work, program, name):
    assert check(work, program, name).lost == DECOY
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name", names("filters.c", "strict_"))
def test_stands_down_before_a_filter_that_does_not(work, program, name):
    for result in check(work, program, name), collect(work, program, name):
        assert not result.process["checked"]
        assert "seccomp" in remarks(result)
    bare = work.preload(program, name)
    assert (bare.status, bare.out) == (result.status, result.out)


def calls_in(work, group):
    words = [line.strip() for line in work.execute("systemd-analyze", "syscall-filter", group).out.splitlines()[1:]]
    return {call for word in words if word and word[0] != "#" for call in
            (calls_in(work, word) if word[0] == "@" else [word])}


def test_works_under_the_filter_of_a_hardened_service(work):
    allowed = calls_in(work, "@system-service") - calls_in(work, "@privileged") - calls_in(work, "@resources")
    assert "read" in allowed and "setuid" not in allowed
    confine, everywhere = work.build("scenarios/confine.c", "-lseccomp"), work.build("scenarios/everywhere.c")
    for way in [], ["--exec"]:
        result = work.execute(confine, " ".join(allowed), BILGE, "collect", "--threshold=1M", *way,
                              "--output=report.json", everywhere, "everywhere", "waste")
        assert (result.status, result.out) == (0, "ok\n"), result.err
        report = work / "report.json"
        assert json.loads(report.read_text())["processes"][0]["collector"]["reclaimed_bytes"] >= ENOUGH_RECLAIMED
        report.unlink()
