"""A baseline knows old leaks in other builds, and no new ones."""
import itertools
import shutil

import pytest

from support import BILGE, PROGRAMS, Workspace

BUILDS = ["-O0", "-O2", "-O3 -flto -D_FORTIFY_SOURCE=2", "-Os -g1", "-O2 -g0"]
ADOPT = ["--baseline=known", "--update-baseline"]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The same program in another folder, under another name and on other lines, for each set of flags."""
    programs = {}
    for number, flags in enumerate(BUILDS):
        work = Workspace(tmp_path_factory.mktemp("build"))
        (work / "legacy.c").write_text("\n" * 7 * number + (PROGRAMS / "gate/legacy.c").read_text())
        programs[flags] = work.build(work / "legacy.c", *flags.split(), name=f"legacy{number}")
    return programs


@pytest.fixture
def legacy(work, builds):
    assert work.bilge("gate", *ADOPT, builds["-O0"]).status == 0
    return builds["-O0"]


def entries(work):
    return (work / "known").read_text().splitlines()[1:]


def test_the_file_is_sorted_text_that_a_second_update_leaves_alone(work, legacy):
    expected = ["buffer_new < line_new < read_line < main@legacy.c: 1 block, 100 bytes",
                "child_new < make_pair < main@legacy.c: 2 blocks, 64 bytes",
                "greet < main@legacy.c: 1 block, 13 bytes",
                "node_new < parse < main@legacy.c: 6 blocks, 63 bytes"]
    assert entries(work) == expected
    assert work.bilge("gate", *ADOPT, "sh", "-c", f"{legacy}; {legacy}").status == 0
    assert entries(work) == expected


@pytest.mark.parametrize("adopted, checked", itertools.product(BUILDS, BUILDS))
def test_another_build_passes_until_it_has_a_new_leak(work, builds, adopted, checked):
    assert work.bilge("gate", builds[adopted]).status == 23
    assert work.bilge("gate", *ADOPT, builds[adopted]).status == 0
    assert work.bilge("gate", "--strict", "--baseline=known", builds[checked]).status == 0
    for step in "new_site", "new_node_site":
        result = work.bilge("gate", "--baseline=known", builds[checked], step)
        assert result.status == 23 and step in result.err and "gate failed: 1 new leak\n" in result.err


def test_cxx_names_survive_inlining(work):
    programs = [work.build("gate/legacy.cc", level, name=f"legacy{level}") for level in ("-O0", "-O2")]
    for adopted, checked in itertools.permutations(programs):
        (work / "known").unlink(missing_ok=True)
        assert work.bilge("gate", *ADOPT, adopted).status == 0 and len(entries(work)) == 4
        assert work.bilge("gate", "--strict", "--baseline=known", checked).status == 0
        assert "gate failed: 1 new leak\n" in work.bilge("gate", "--baseline=known", checked, "more").err


def test_a_stripped_build_is_known_by_its_module(work, legacy):
    stripped = work.build("gate/legacy.c", "-s")
    assert work.bilge("gate", "--baseline=other", "--update-baseline", stripped).status == 0
    assert (work / "other").read_text().splitlines()[1:] == ["[legacy]: 10 blocks, 240 bytes"]
    assert work.bilge("gate", "--baseline=other", work.build("gate/legacy.c", "-s", "-O0")).status == 0


@pytest.mark.parametrize("flags", BUILDS[:3])
def test_a_new_caller_of_an_old_leak_is_new_and_says_how(work, legacy, builds, flags):
    result = work.bilge("gate", "--baseline=known", builds[flags], "new_caller")
    assert result.status == 23 and "is the same but without new_caller" in result.err


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("changes"))
    return work.build("gate/changes.c"), work.build("gate/changes.c", "-O0", "-DMERGE=merge_all", name="renamed")


@pytest.mark.parametrize("adopted, checked, status, said", [
    ("o", "ot", 0, "gate passed"), ("r", "R", 0, "gate passed"),
    ("o", "e", 23, "line 2 has merge < test_old where this has echo"), ("o", "f", 23, "not in the baseline"),
    ("j", "k", 23, "has relay where this has other_relay"),
    ("o", "ooo", 23, "3 blocks, where the baseline has 1"), ("o", "b", 23, "14 bytes, where the baseline has 3"),
    ("o", "o 2", 23, "merge leaks at 2 places"), ("o 2", "2 o", 0, "gate passed"),
    ("o", "o o", 0, "gate passed"), ("o", "o ox", 23, "2 commands, where the baseline has 1")])
def test_what_is_known_passes_and_what_is_new_fails(work, changes, adopted, checked, status, said):
    def command(steps):
        return "sh", "-c", "; ".join(f"{changes[0]} {each}" for each in steps.split())

    assert work.bilge("gate", *ADOPT, *command(adopted)).status == 0
    result = work.bilge("gate", "--baseline=known", *command(checked))
    assert result.status == status and said in result.err


def test_a_rename_passes_and_says_so_even_from_a_saved_record(work, changes):
    assert work.bilge("gate", *ADOPT, changes[0], "o").status == 0
    work.bilge("run", "--output=r.bilge", shutil.copy(changes[1], work / "copy"), "o")
    (work / "copy").unlink()
    for words in ["gate", "--baseline=known", changes[1], "o"], ["report", "--baseline=known", "r.bilge"]:
        result = work.bilge(*words)
        assert result.status == 0 and "merge was renamed merge_all" in result.err


def test_a_saved_record_keeps_what_the_baseline_said(work, changes):
    assert work.bilge("gate", *ADOPT, changes[0], "o").status == 0
    for steps, statuses in ("o", [0, 0]), ("oo", [23, 0]), ("e", [23, 23]):
        work.bilge("run", "--baseline=known", "--output=r.bilge", changes[0], steps)
        assert [work.bilge("report", flag, "r.bilge").status for flag in ("--verdict", "--allow=growth")] == statuses


def test_pruning_removes_what_is_fixed_but_not_after_a_bad_run(work, legacy):
    static = work.build("launch/leak.c", "-static")
    before = entries(work)

    def prune(script):
        return work.bilge("gate", "--baseline=known", "--prune-baseline", "sh", "-c", script, env={"FIXED": "1"})

    for script, status in ((f"{legacy}; false", 1), (f"{legacy} new_site", 23), (f"{legacy}; {static} 0", 125),
                           ("true", 125)):
        result = prune(script)
        assert (result.status, entries(work)) == (status, before) and "not pruned" in result.err
    work.bilge("run", "--output=failed.bilge", "sh", "-c", f"{legacy}; false", env={"FIXED": "1"})
    for flags in [], ["--compare=failed.bilge"]:
        result = work.bilge("report", *flags, "--baseline=known", "--prune-baseline", "failed.bilge")
        assert (result.status, entries(work)) == (1, before) and "not pruned" in result.err
    assert prune(legacy).status == 0
    assert entries(work) == [line for line in before if not line.startswith("greet")]


def test_whatever_is_adopted_passes_a_strict_gate(work, kinds, waits):
    script = (f"{kinds} twice; {kinds} stream; {kinds} tree give_up; rm -f in out; mkfifo in out; "
              f"{waits} <>in >out & read pid <out; kill -9 $pid; wait")
    assert work.bilge("gate", "--strict", *ADOPT, "sh", "-c", script).status == 0
    assert sorted(line.split(": ")[1].split(",")[0] for line in entries(work)) == [
        "1 bad free", "1 cut-short block", "1 kill", "1 stream", "2 blocks"]
    assert work.bilge("gate", "--strict", "--baseline=known", "sh", "-c", script).status == 0
    result = work.bilge("gate", "--baseline=known", kinds, "stream", "stream")
    assert result.status == 23 and "2 streams, where the baseline has 1" in result.err


def test_parallel_updates_lose_nothing(work):
    names = [f"site{number:02}" for number in range(24)]
    (work / "sites.c").write_text(
        '#include "case.h"\n' + "".join(f"NOINLINE void {name}(void) {{ lose(8); USE(0); }}\n" for name in names)
        + f"int main(int c, char **v) {{ void (*f[])(void) = {{ {','.join(names)} }}; f[atoi(v[1])](); done(); }}")
    program = work.build(work / "sites.c")
    gates = [work.start(BILGE, "gate", *ADOPT, program, number) for number in range(len(names))]
    for gate in gates:
        gate.communicate()
    assert [gate.returncode for gate in gates] == [0] * len(names)
    assert [line.split()[2] for line in entries(work)] == names


@pytest.mark.parametrize("text, words, message", [
    (None, ["--baseline=known"], "--update-baseline creates it"),
    (None, ["--baseline=known", "--prune-baseline"], "does not exist"),
    (None, ["--update-baseline"], "needs --baseline"),
    (None, ["--baseline=no/known", "--update-baseline"], "no/known"),
    ("f: 1 block, 8 bytes\n<<<<<<< HEAD\n", ADOPT, "known:2: expected the merge")])
def test_a_bad_baseline_is_refused_before_the_program_starts(work, kinds, text, words, message):
    if text:
        (work / "known").write_text(text)
    result = work.bilge("gate", *words, kinds)
    assert (result.status, result.out) == (125, "") and message in result.err
    assert (work / "known").read_text() == text if text else not (work / "known").exists()
