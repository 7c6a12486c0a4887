"""bilge-valgrind, as CTest and other people's scripts use it."""
import re

import pytest

from support import BUILD, wait_for

VALGRIND = BUILD / "bilge-valgrind"
FULL = "--leak-check=full"


def records(log):
    return re.findall(r"^==\d+== (.* lost) in loss record \d+ of \d+$", log, re.M)


def comparable(log):
    """Without what differs by nature: pids, addresses, the allocator's module, and blocks in use."""
    log = re.sub(r"==\d+== ?|0x[0-9A-F]+| \(in .*| \(vg_replace.*", "", log)
    return [line for line in log.splitlines() if re.search(r" lost|^   (at|by) |SUMMARY", line)]


@pytest.mark.parametrize("words", [[], [FULL], [FULL, "-q", "--show-leak-kinds=definite,indirect"],
                                   [FULL, "--num-callers=2", "--errors-for-leak-kinds=indirect"]])
def test_the_log_is_what_valgrind_writes(work, kinds, words):
    theirs, ours = (work.execute(tool, "--error-exitcode=9", *words, kinds, "tree", "tree")
                    for tool in ("valgrind", VALGRIND))
    assert (ours.status, comparable(ours.err)) == (theirs.status, comparable(theirs.err))


def test_one_member_of_a_cycle_is_definitely_lost(work, kinds):
    result = work.execute(VALGRIND, FULL, "--show-reachable=yes", kinds, "ring")
    assert records(result.err) == ["48 bytes in 1 blocks are indirectly lost",
                                   "96 (48 direct, 48 indirect) bytes in 1 blocks are definitely lost"]


def test_a_clean_log_satisfies_a_script_that_searches_it(work, kinds):
    result = work.execute(VALGRIND, "--track-origins=yes", "--show-reachable=no", "--show-possibly-lost=no", FULL,
                          kinds)
    assert (result.status, result.out) == (0, "ok\n")
    assert all(re.match(r"==\d+== ", line) for line in result.err.splitlines())
    assert not re.search(r" at 0x|Warning|Invalid|Mismatched|uninitialized|overlap", result.err)
    for text in "not accesses", "HEAP SUMMARY:", "no leaks are possible", "ERROR SUMMARY: 0 errors":
        assert text in result.err


def test_a_heap_that_is_empty_is_said_to_be(work, kinds):
    assert "no leaks are possible" in work.execute(VALGRIND, "true").err
    assert "no leaks are possible" not in work.execute(VALGRIND, kinds, "tree").err


def test_a_killed_program_leaves_a_log_that_says_so(work):
    assert work.execute(VALGRIND, "-q", "--log-file=log", "sh", "-c", "kill -9 $$").status == -9
    assert "could not check" in wait_for((work / "log").read_text)


def test_a_quiet_log_is_empty_unless_something_leaks(work, kinds):
    words = [VALGRIND, "--tool=memcheck", "--quiet", "--leak-check=yes", "--num-callers=16", "--log-file=log", kinds]
    assert (work.execute(*words, "tree").status, len(records((work / "log").read_text()))) == (0, 1)
    assert (work.execute(*words).err, (work / "log").read_text()) == ("", "")


def test_the_program_keeps_its_pid_and_each_process_has_a_log(work, kinds):
    child = work.start(VALGRIND, FULL, "--log-file=%q{NAME}.%%.%p", kinds, "forked", "pid", env={"NAME": "log"})
    assert child.communicate() == (f"{child.pid}\nok\n", "")
    logs = {path.name == f"log.%.{child.pid}": records(path.read_text()) for path in work.folder.glob("log.*")}
    assert logs == {True: [], False: ["64 bytes in 1 blocks are definitely lost"]}


def test_log_fd(work, kinds):
    result = work.execute("sh", "-c", f"{VALGRIND} {FULL} --log-fd=7 {kinds} tree 7>log")
    assert (result.err, len(records((work / "log").read_text()))) == ("", 1)


@pytest.mark.parametrize("words, steps, status", [
    ([], "{} tree; true", 0), (["--trace-children=yes"], "{} tree; true", 9), ([], "exec {} tree", 9),
    (["--trace-children=yes", "--trace-children-skip=*/other,*/kinds"], "{} tree; true", 0),
    (["--leak-check=summary"], "exec {} tree", 0), (["--leak-check=no", "--trace-children=yes"], "{} twice; true", 9),
    (["--errors-for-leak-kinds=none"], "exec {} tree", 0), ([], "exit 77", 77)])
def test_error_exitcode(work, kinds, words, steps, status):
    assert work.execute(VALGRIND, FULL, "--error-exitcode=9", *words, "sh", "-c", steps.format(kinds)).status == status


def test_a_forked_child_can_be_silenced(work, kinds):
    assert work.execute(VALGRIND, "-q", FULL, "--child-silent-after-fork=yes", kinds, "forked").err == ""


def test_a_bad_free_has_the_words_that_ctest_counts(work, kinds):
    assert "Invalid free() / delete / delete[]" in work.execute(VALGRIND, "-q", kinds, "twice").err


def test_each_tool_takes_the_others_ready_rules(work):
    words = ["-q", FULL, "--error-exitcode=9"]
    for writer, reader, level in ("valgrind", VALGRIND, "-O2"), (VALGRIND, "valgrind", "-O0"):
        program = work.build("gate/legacy.c", level)
        log = work.execute(writer, *words, "--gen-suppressions=all", "--show-leak-kinds=all", program).err
        rules = re.sub(r"^==.*\n| *match-leak-kinds.*\n", "", log, flags=re.M)
        (work / "rules").write_text(rules)
        result = work.execute(reader, *words, "--suppressions=rules", program)
        assert (result.status, result.err) == (0, "")


def test_options_come_from_files_then_the_variable_then_the_command_line(work, kinds):
    (work / "home").mkdir()
    (work / "home/.valgrindrc").write_text(f"--memcheck:{FULL[2:]}\n--massif:heap=no --error-exitcode=1\n")

    def status(*words, **env):
        return work.execute(VALGRIND, *words, kinds, "tree", env={"HOME": str(work / "home")} | env).status

    assert [status(), status(VALGRIND_OPTS="--error-exitcode=2")] == [1, 2]
    (work / ".valgrindrc").write_text("--error-exitcode=3\r\n")
    assert [status(VALGRIND_OPTS="--error-exitcode=2"), status("--error-exitcode=4")] == [3, 4]


def test_a_program_that_cannot_be_checked_is_an_error(work):
    static = work.build("launch/leak.c", "-static")
    assert "could not check" in work.execute(VALGRIND, "-q", static, 0).err
    assert work.execute(VALGRIND, "-q", "--error-exitcode=9", static, 0).status == 9


@pytest.mark.parametrize("word", ["--tool=helgrind", "--xml=yes", "--leak-chek=full", "--num-callers=0", "--log-fd=99",
                                  "--log-file=no/log", "--log-file=%z", "--suppressions=missing"])
def test_bad_usage_is_named_before_the_program_starts(work, kinds, word):
    result = work.execute(VALGRIND, word, kinds)
    assert (result.status, result.out) == (125, "") and word.split("=")[1] in result.err
