"""Inputs past the limits of docs/limits.md, and outputs that cannot be written."""
import os
import resource

import pytest

from support import BUILD


@pytest.mark.parametrize("words, size", [
    (["report", "input"], 2 << 30),
    (["report", "--compare=input", "own.bilge"], 2 << 30),
    (["gate", "--baseline=input", "true"], 16 << 20),
    (["gate", "--suppressions=input", "true"], 16 << 20),
])
def test_a_file_over_its_limit_is_refused(work, words, size):
    work.bilge("run", "--output=own.bilge", "true")
    with open(work / "input", "w") as file:
        file.truncate(size + 1)
    result = work.bilge(*words)
    assert result.status == 125 and f"input is over the limit of {size} bytes" in result.err


@pytest.mark.parametrize("option", ["--baseline", "--suppressions"])
def test_an_endless_file_or_line_is_refused(work, option):
    result = work.bilge("gate", f"{option}=/dev/zero", "true")
    assert result.status == 125 and "over the limit" in result.err
    (work / "input").write_text("#" * 16384 + "\n" + "#" * 16385 + "\n")
    result = work.bilge("gate", f"{option}=input", "true")
    assert result.status == 125 and "input:2:" in result.err


def test_a_rule_with_too_many_frames_is_refused(work):
    for frames, status in (1000, 0), (1001, 125):
        (work / "rules").write_text("{\nname\nMemcheck:Leak\n" + "fun:f\n" * frames + "}\n")
        assert work.bilge("run", "--suppressions=rules", "true").status == status


def test_options_that_are_too_long_together_are_refused(work):
    result = work.bilge("run", *["--only=" + "x" * 1000] * 33, "echo", "ran")
    assert (result.status, result.out) == (125, "") and "limit" in result.err
    result = work.preload("echo", "ran", env={"LSAN_OPTIONS": "log_suffix=" + "x" * (32 << 10)})
    assert (result.status, result.out) == (125, "") and "LSAN_OPTIONS: longer than the limit" in result.err


def allow_small_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("name, words", [("old.json", ["--output=old.json"]),
                                         ("old", ["--baseline=old", "--update-baseline"])])
def test_a_file_that_cannot_be_finished_leaves_the_old_one(work, leak, name, words):
    (work / name).write_text("# old\n")
    result = work.bilge("gate", *words, leak, 8 * (name == "old"), preexec_fn=allow_small_files)
    assert result.status in (23, 125) and "File too large" in result.err
    assert os.listdir(work.folder) == [name] and (work / name).read_text() == "# old\n"


def test_a_full_disk_is_an_error_and_the_report_is_printed(work, leak):
    (work / "full.json").symlink_to("/dev/full")
    result = work.bilge("run", "--output=full.json", leak, 777)
    assert result.status == 125 and "No space left" in result.err and "777 bytes" in result.err
    with open("/dev/full", "w") as full:
        assert work.bilge("run", leak, 777, stderr=full).status == 125
        assert work.bilge("--help", stdout=full).status == 125
        assert work.execute(BUILD / "bilge-valgrind", "--error-exitcode=9", leak, 777, stderr=full).status != 0


@pytest.mark.parametrize("command", ["run", "report"])
def test_a_closed_pipe_is_an_error_and_other_outputs_are_written(work, leak, command):
    work.bilge("run", "--output=leak.bilge", leak, 777)
    (work / "pipe.json").symlink_to("/dev/stdout")
    reader, writer = os.pipe()
    os.close(reader)
    operands = ["sh", "-c", f"{leak} 777 >/dev/null"] if command == "run" else ["leak.bilge"]
    result = work.bilge(command, "--output=pipe.json", "--output=after.txt", *operands, stdout=writer)
    assert work.bilge(command, *operands, stderr=writer).status == 125
    os.close(writer)
    assert result.status == 125 and "Broken pipe" in result.err and "777 bytes" in (work / "after.txt").read_text()
