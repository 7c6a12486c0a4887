"""A baseline knows old leaks in other builds, and no new ones."""
import itertools
import re
import shutil
import subprocess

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
    """Without the marks of statements."""
    return re.sub(r", at( [0-9a-f]{8})+", "", (work / "known").read_text()).splitlines()[1:]


def test_the_file_is_sorted_text_that_a_second_update_leaves_alone(work, legacy):
    expected = ["buffer_new < line_new < read_line < main@legacy.c: 1 block, 100 bytes",
                "child_new < make_pair < main@legacy.c: 2 blocks, 64 bytes",
                "greet < main@legacy.c: 1 block, 13 bytes",
                "node_new < parse < main@legacy.c: 6 blocks, 63 bytes"]
    assert entries(work) == expected
    before = (work / "known").read_text()
    assert work.bilge("gate", *ADOPT, "sh", "-c", f"{legacy}; {legacy}").status == 0
    assert (work / "known").read_text() == before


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


CXX = """#include "case.h"
#define LOSE { void *volatile block = malloc(8); block = nullptr; USE(block); }
struct Sum {
    NOINLINE void operator+=(int) LOSE
    NOINLINE void operator-=(int) LOSE
    NOINLINE void load(NUMBER) LOSE
    NOINLINE void load(const char *) LOSE
};
static NOINLINE void *first() { return malloc(24); }
static int early = [] { USE(first()); return 0; }();
template <class Call> NOINLINE void apply(Call call) { call(); USE(0); }
NOINLINE void one() { apply([] LOSE); USE(0); }
int main(int, char **argv)
{
    Sum sum;
    if (*argv[1] == '-') sum -= 1; else sum += 1;
    if (*argv[1] == 's') sum.load("s"); else sum.load(1);
    one();
    return done() + early;
}
"""


def test_cxx_functions_have_their_own_entries_with_either_compiler(work):
    (work / "sum.cc").write_text(CXX)

    def build(compiler, number="int"):
        name = f"sum-{compiler}-{number}"
        subprocess.run([compiler, "-g", f"-I{PROGRAMS}", f"-DNUMBER={number}", "-o", work / name, work / "sum.cc"],
                       check=True)
        return work / name

    program = build("g++")
    assert work.bilge("gate", *ADOPT, program, "+").status == 0
    assert [line.split(": ")[0] for line in entries(work)] == [
        "Sum::load(int) < main@sum.cc", "Sum::operator+=(int) < main@sum.cc",
        "first() < early::operator() < static-initializer", "one::operator() < apply < one() < main@sum.cc"]
    for step, name in ("-", "Sum::operator-=(int)"), ("s", "Sum::load(char const*)"):
        result = work.bilge("gate", "--baseline=known", program, step)
        assert "gate failed: 1 new leak\n" in result.err and name in result.err
    result = work.bilge("gate", "--baseline=known", build("g++", "long"), "+")
    assert result.status == 0 and "Sum::load(int) was renamed Sum::load(long)" in result.err
    assert work.bilge("gate", "--strict", "--baseline=known", build("clang++"), "+").status == 0


SECOND = """#include "case.h"
NOINLINE void load(int step)
{
    if (step %% 2 == 1)
        USE(malloc(%s));
    %s
    USE(0);
}
NOINLINE void command(int step) { load(step); USE(0); }
NOINLINE void test_new(void) { load(2); USE(0); }
int main(UNUSED int argc, char **argv) { *argv[1] == 't' ? test_new() : command(atoi(argv[1])); return done(); }
"""


def build_second(work, flags, size="16", second=False):
    (work / "second.c").write_text(SECOND % (size, "if (step == 2) USE(calloc(1, 16));" if second else ""))
    return work.build(work / "second.c", "-O0", flags)


def steps(program, words):
    return "sh", "-c", "; ".join(f"{program} {word}" for word in words)


@pytest.mark.parametrize("adopted, checked, words", [
    ("-g0", "-g", "12"), ("-g", "-g0", "12"), ("-g", "-O2", "1235"), ("-s", "-s", "1235"), ("-s", "-g", "1235")])
def test_a_second_leak_in_a_listed_function_fails_with_other_flags(work, adopted, checked, words):
    assert work.bilge("gate", *ADOPT, *steps(build_second(work, adopted), words)).status == 0
    for second, status in (False, 0), (True, 23):
        program = build_second(work, checked, second=second)
        assert work.bilge("gate", "--baseline=known", *steps(program, words)).status == status


def test_a_gate_for_each_test_tells_a_second_leak_from_an_edit(work):
    def statuses(program, *flags):
        return [work.bilge("gate", "--baseline=known", *flags, program, step).status for step in "12t"]

    assert statuses(build_second(work, "-g"), "--update-baseline") == [0, 0, 0]
    assert statuses(build_second(work, "-g", second=True)) == [0, 23, 23]
    assert statuses(build_second(work, "-g", "2 * 8"), "--update-baseline") == [0, 0, 0]
    program = build_second(work, "-g", "2 * 8", second=True)
    assert statuses(program) == [0, 23, 23]
    assert statuses(program, "--update-baseline") == statuses(program) == [0, 0, 0]
    assert statuses(build_second(work, "-g", "4 * 4", second=True)) == [0, 0, 0]


@pytest.mark.parametrize("file, caller, status", [
    ("src/n.c", "test_b", 0), ("src/n.c", "testB", 0), ("src/test-n.c", "serve", 0), ("tests/n.c", "serve", 0),
    ("src/n.c", "testify", 23), ("src/testament.c", "serve", 23), ("t/n.c", "serve", 23),
    ("src/check_config.c", "serve", 23)])
def test_only_a_test_may_newly_reach_an_old_leak_and_as_often_as_it_likes(work, file, caller, status):
    (work / file).parent.mkdir()
    (work / file).write_text(
        '#include "case.h"\nvoid known(void) { USE(malloc(32)); }\nvoid old(void) { known(); }\n'
        f"void {caller}(void) {{ for (int i = 0; i < 1000; i++) known(); }}\n"
        f"int main(int argc, UNUSED char **argv) {{ old(); if (argc > 1) {caller}(); return done(); }}\n")
    program = work.build(work / file, "-O0")
    assert work.bilge("gate", *ADOPT, program).status == 0
    assert work.bilge("gate", "--baseline=known", program, "new").status == status


def test_a_stripped_build_is_known_by_its_module(work, legacy):
    stripped = work.build("gate/legacy.c", "-s")
    assert work.bilge("gate", "--baseline=other", "--update-baseline", stripped).status == 0
    assert (work / "other").read_text().splitlines()[1:] == ["[legacy]: 10 blocks, 240 bytes, 4 stacks"]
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
