"""Small programs whose header states the right answer."""
import re

import pytest

from support import PROGRAMS

CASES = {source: dict(re.findall(r"^ \* (lost|cycles|site|churn|plugin): (.*)$", source.read_text(), re.M))
         for source in sorted((PROGRAMS / "cases").iterdir())}
LEAST_RECLAIMED = 8 << 20  # of the 64 MB that churn loses


def cases(wanted):
    return pytest.mark.parametrize("source", [s for s, header in CASES.items() if wanted(header)], ids=lambda s: s.stem)


def run_case(work, source, mode, *flags, checking=()):
    """Its results under the released build and the checking one."""
    command = [work.build(source, *flags)]
    if "plugin" in CASES[source]:
        command.append(work.build(source, *flags, "-DPLUGIN", "-shared", "-fPIC", name="plugin.so"))
    for build, options in ((work, ()), (work.checking, checking)):
        result = build.report(*mode, *options, "--", *command)
        assert (result.out.splitlines()[-1:], result.status) == (["ok"], 0), result.err
        yield result


@cases(lambda header: header.get("churn") != "yes")
def test_report(work, source):
    header = CASES[source]
    for result in run_case(work, source, ["run"]):
        assert result.lost == tuple(map(int, header["lost"].split()))
        if "cycles" in header:
            assert result.process["cycles"] == int(header["cycles"])
        if "site" in header:
            frames = [frame for leak in result.process["leaks"] for frame in leak["stack"]]
            assert re.search(rf"\b{header['site']}\b", " ".join(frame.get("function") or "" for frame in frames))


@cases(lambda header: "churn" in header)
def test_churn(work, source):
    """Spilling forgives a missed root, so the checking build discards."""
    spilled, discarded = run_case(work, source, ["collect", "--threshold=2M"], "-DCHURN", checking=["--discard"])
    assert discarded.reclaimed >= LEAST_RECLAIMED
    if "PR_SET_DUMPABLE" in source.read_text():
        assert spilled.reclaimed == 0 and "undumpable" in spilled.process["notes"][0]["text"]
    else:
        assert spilled.reclaimed >= LEAST_RECLAIMED
