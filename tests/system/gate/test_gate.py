"""What fails the gate, and what is only listed."""
import json
import shutil
import subprocess

import pytest

from support import BILGE


def flags_of(package):
    return subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True).split()


@pytest.mark.parametrize("steps, status, strict_status", [
    ("", 0, 0), ("tree", 23, 23), ("ring", 23, 23), ("forked", 23, 23), ("twice", 23, 23),
    ("tree bail", 23, 23), ("give_up", 0, 23), ("give_up_at_once", 0, 23), ("stream", 23, 23)])
def test_the_verdict_on_a_grandchild_whose_status_is_ignored(work, kinds, steps, status, strict_status):
    command = ["sh", "-c", f"{kinds} {steps}; true"]
    result = work.bilge("gate", *command)
    assert (result.status, "kinds.c" in result.err) == (status, bool(steps))
    assert ("gate passed" in result.err) == (status == 0)
    assert work.bilge("gate", "--strict", *command).status == strict_status


@pytest.mark.parametrize("script, strict_status", [
    ("{kinds} give_up", 23),
    ("mkfifo in out; {waits} <>in >out & read pid <out; kill -9 $pid; wait; {kinds}", 125)])
def test_what_a_saved_record_only_lists_fails_a_strict_report(work, kinds, waits, script, strict_status):
    work.bilge("run", "--output=r.bilge", "sh", "-c", script.format(kinds=kinds, waits=waits) + "; true")
    assert work.bilge("report", "--verdict", "r.bilge").status == 0
    assert work.bilge("report", "--strict", "r.bilge").status == strict_status
    assert work.bilge("report", "--strict", "--only=dash", "--only=sh", "r.bilge").status == 0


def test_the_verdict_and_annotations_count_causes_as_the_report_does(work, kinds):
    result = work.bilge("gate", "sh", "-c", f"for each in 1 2 3; do {kinds} tree; {kinds} twice; done; true",
                        env={"GITHUB_ACTIONS": "true"})
    assert result.status == 23 and "gate failed: 1 leak, 1 bad free\n" in result.err
    leak, bad_free = (line for line in result.err.splitlines() if line.startswith("::error"))
    assert "6,048 bytes in 6 blocks lost%0Ain 3 processes" in leak and "double free (3 times)" in bad_free


def test_the_commands_own_failure_comes_first(work, leak):
    assert [work.bilge("gate", leak, 40, status).status for status in (1, 77, 99)] == [1, 77, 99]


def test_leaks_in_system_modules_are_listed(work, kinds, leak):
    command = ["sh", "-c", f"{kinds}; {leak} 40"]
    result = work.report("gate", "--strict", "--skip=leak", *command)
    assert result.status == 0 and 40 in [p["lost"]["bytes"] for p in result.processes]
    assert work.bilge("gate", "--only=kinds", *command).status == 0
    assert work.bilge("gate", "--only=leak", *command).status == 23

    command = ["sh", "-c", f"{kinds}; perl -e 1"]
    assert [work.bilge("gate", *flags, *command).status for flags in ([], ["--system"])] == [0, 23]


@pytest.fixture
def customer(work):
    return work.build("gate/customer.c", work.build("gate/vendor.c", "-shared", "-fPIC", name="vendor.so"))


@pytest.mark.parametrize("way", ["filled", "small-cycle", "large-cycle"])
def test_the_users_blocks_fail_under_a_root_of_the_systems(work, customer, way):
    result = work.bilge("gate", "--skip=vendor.so", customer, way, env={"GITHUB_ACTIONS": "true"})
    assert result.status == 23 and "> fill_box" in result.err and "/customer.c,line=" in result.err
    work.bilge("run", "--skip=vendor.so", "--output=r.bilge", "--output=r.sarif", customer, way)
    assert work.bilge("report", "--verdict", "r.bilge").status == 23
    location = json.loads((work / "r.sarif").read_text())["runs"][0]["results"][0]["locations"][0]
    assert location["physicalLocation"]["artifactLocation"]["uri"].endswith("customer.c")
    work.bilge("report", "--baseline=known", "--update-baseline", "r.bilge")
    assert "\nfill_box < " in (work / "known").read_text()


def test_a_root_of_the_systems_passes_without_unsuppressed_blocks_of_the_users(work, customer):
    (work / "rules").write_text("leak:fill_box\n")
    for words in [customer, "empty"], ["--suppressions=rules", customer, "filled"]:
        result = work.bilge("gate", "--skip=vendor.so", *words)
        assert result.status == 0 and "1 finding in system modules" in result.err and "#1" not in result.err
        result = work.bilge("gate", "--show-all", "--skip=vendor.so", *words)
        assert "16 bytes in 1 block lost [in system modules]" in result.err


def test_a_stack_that_is_cut_off_goes_by_the_program(work, customer):
    result = work.bilge("gate", "--skip=vendor.so", customer, "deep")
    assert result.status == 23 and "cut off" in result.err
    foreign = shutil.copy(customer, work / "foreign")
    work.report("gate", "--only=customer", "sh", "-c", f"{foreign} deep; {customer} deep; {foreign} deep")
    findings = json.loads((work / "report.json").read_text())["findings"]
    assert [(each["standing"], each["processes"]) for each in findings] == [("fails", 1), ("system", 2)]


def test_merged_records_keep_their_own_line_between_user_and_system(work, kinds):
    work.bilge("run", "--output=mine.bilge", kinds, "tree")
    work.bilge("run", "--output=skipped.bilge", "--skip=kinds", kinds, "tree")
    work.report("report", "mine.bilge", "skipped.bilge")
    assert [each["standing"] for each in json.loads((work / "report.json").read_text())["findings"]] == [
        "fails", "system"]


@pytest.mark.parametrize("script, status, cause", [
    ("{kinds}; exit 77", 77, "the command failed"), ("{kinds} tree; exit 3", 3, "the command failed; 1 leak"),
    ("{kinds}; kill -TERM $$", 143, "the command failed"), ("{kinds}; kill -KILL $$", 137, "the command failed"),
    ("true", 125, "none of your code was checked in run 2 of 3")])
def test_good_shards_do_not_hide_a_bad_one(work, kinds, script, status, cause):
    work.bilge("run", "--output=good.bilge", "sh", "-c", f"{kinds} bail; true")
    work.bilge("run", "--output=bad.bilge", "sh", "-c", script.format(kinds=kinds))
    assert work.bilge("report", "--verdict", "good.bilge", "good.bilge").status == 0
    shards = ["good.bilge", "bad.bilge", "good.bilge"]
    assert work.bilge("report", "--output=merged.bilge", *shards).status == 0
    (work / "joined.bilge").write_bytes(b"".join((work / shard).read_bytes() for shard in shards))
    for words in shards, ["merged.bilge"], ["joined.bilge"], ["--compare=good.bilge", "--output=r.txt", *shards]:
        result = work.bilge("report", "--verdict", *words)
        assert result.status == status and f"gate failed: {cause}" in result.err


@pytest.mark.parametrize("status", [0, 3])
def test_records_saved_without_the_launcher_are_judged_as_one_run(work, kinds, status):
    work.preload("sh", "-c", f"{kinds} give_up; exit {status}", env={"BILGE_OPTIONS": "output=r.bilge"})
    command, descendant = sorted(work.folder.glob("*.bilge"), reverse=True)
    assert work.bilge("report", "--verdict", descendant, command).status == status


def test_a_run_without_any_of_the_users_code_is_no_success(work):
    result = work.bilge("gate", "true")
    assert result.status == 125 and "none of your code" in result.err
    assert work.bilge("gate", "--only=true", "true").status == 0


def test_a_process_whose_roots_are_in_doubt_passes_only_if_every_block_is_reachable(work, kinds):
    if work.execute(kinds, "doubt").status != 0:
        pytest.skip("the kernel has no AIO")
    assert work.bilge("gate", "--strict", kinds, "doubt").status == 0
    assert work.bilge("gate", "--baseline=known", "--update-baseline", kinds, "tree").status == 0
    known = (work / "known").read_text()
    result = work.bilge("gate", "--baseline=known", "--prune-baseline", "--output=r.xml", "--output=r.bilge",
                        kinds, "doubt", "tree")
    assert result.status == 125 and "1 process not checked" in result.err and "not pruned" in result.err
    assert (work / "known").read_text() == known and "<error" in (work / "r.xml").read_text()
    assert work.bilge("report", "--verdict", "r.bilge").status == 125
    assert work.bilge("gate", "--only=sh", "--only=dash", "sh", "-c", f"{kinds} doubt tree; true").status == 0


def test_a_leak_through_glib_is_found(work):
    program = work.build("gate/glib_list.c", *flags_of("glib-2.0"))
    assert work.bilge("gate", program).status == 0
    result = work.report("gate", program, "forget")
    assert (result.status, result.lost) == (23, (5, 120))
    assert "count_words" in work.bilge("gate", program, "forget").err


def test_a_leak_in_a_cpython_extension_is_found(work):
    work.build("gate/extension.c", "-shared", "-fPIC", *flags_of("python3"), name="extension.so")

    def gate(forget):
        return work.bilge("gate", "/usr/bin/python3", "-c",
                          f"import extension\nfor _ in range(20): extension.measure({forget})")

    assert gate(False).status == 0
    result = gate(True)
    assert result.status == 23 and "measure" in result.err and "extension.c:7" in result.err


def test_200_runs_of_a_threaded_program_agree(work, kinds):
    outcomes = set()
    for _ in range(200):
        result = work.report("gate", kinds, "threads")
        leaks = tuple((leak["kind"], leak["blocks"], leak["bytes"], str(leak["stack"]))
                      for leak in result.process["leaks"])
        outcomes.add((result.status, result.lost, leaks))
    assert [outcome[:2] for outcome in outcomes] == [(23, (16, 4 * (2016 + 96)))]


def test_the_command_line_passes_its_own_gate(work, kinds):
    (work / "rules").write_text("leak:close_loop\n{\nname\nMemcheck:Leak\nfun:other\n}\n")
    assert work.bilge("run", "--output=saved.bilge", kinds, "tree", "ring", "stream").status == 0
    outputs = [f"--output=out.{extension}" for extension in "txt json sarif xml html dot pb.gz bilge".split()]
    for words in (["--help"],
                  ["report", *outputs, "saved.bilge"],
                  ["gate", "--suppressions=rules", "--baseline=known", "--update-baseline", kinds, "tree", "ring"],
                  ["gate", "--baseline=known", "--gen-suppressions=valgrind", *outputs, kinds, "tree"]):
        result = work.report("gate", "--strict", BILGE, *words)
        assert (result.status, result.lost) == (0, (0, 0)), result
