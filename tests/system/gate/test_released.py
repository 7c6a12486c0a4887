"""Files that bilge 0.1.0 wrote. tests/programs/gate/released/README says how."""
import json
import shutil

import pytest

from support import PROGRAMS

RELEASED = PROGRAMS / "gate/released"


def is_within(old, new):
    if isinstance(old, dict):
        return all(is_within(value, new[key]) for key, value in old.items() if key not in ("standing", "reason"))
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_a_record_opens_whole(work):
    for words in ["--output=again.bilge", RELEASED / "kinds.bilge"], ["again.bilge"]:
        assert work.report("report", *words).status == 0
        report = json.loads((work / "report.json").read_text())
        assert is_within(json.loads((RELEASED / "kinds.json").read_text()), report)
        assert [each["standing"] for each in report["findings"]] == ["fails", "known", "fails"]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -g0"])
def test_an_unchanged_project_passes_with_its_baseline(work, flags):
    program = work.build("gate/legacy.c", *flags.split())
    baseline = f"--baseline={RELEASED / 'legacy.baseline'}"
    result = work.bilge("gate", "--strict", baseline, program)
    assert result.status == 0 and "old format" in result.err
    assert work.bilge("gate", baseline, program, "new_site").status == 23


def test_what_a_baseline_could_not_hold_is_listed_until_it_is_renewed(work, kinds):
    shutil.copy(RELEASED / "kinds.baseline", work / "known")
    command = ["sh", "-c", f"{kinds} tree stream; {kinds} ring bail; true"]
    assert [work.bilge("gate", "--baseline=known", *flags, *command).status for flags in ([], ["--strict"])] == [0, 23]
    assert work.bilge("gate", "--baseline=known", "--update-baseline", "--prune-baseline", *command).status == 0
    result = work.bilge("gate", "--baseline=known", "--strict", *command)
    assert result.status == 0 and "old format" not in result.err
    assert work.bilge("gate", "--baseline=known", kinds, "stream", "stream").status == 23
