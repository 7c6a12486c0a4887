"""bilge.h, LeakSanitizer's calls, and the lifetimes that unmodified programs get."""
import json
import re
import shutil
import signal
import subprocess
import textwrap

import pytest

from support import BILGE, BUILD, LIBRARY, PROGRAMS, SOURCE, Workspace

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror", f"-I{SOURCE / 'include'}"]
PORTABLE = PROGRAMS / "api/portable.c"
NEVER = "--threshold=100G"


def scenarios(name, *except_for):
    found = re.findall(r"^SCENARIO\((\w+)\)", (PROGRAMS / f"api/{name}.c").read_text(), re.M)
    assert set(except_for) <= set(found)
    return [scenario for scenario in found if scenario not in except_for]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Gives the program of that name, built once."""
    builder = Workspace(tmp_path_factory.mktemp("api"))
    return lambda name: builder / name if (builder / name).exists() else builder.build(f"api/{name}.c")


@pytest.fixture
def play(work, program):
    """Runs a scenario under a command of bilge's, and sees that it held."""
    def run(name, scenario, command="collect", *options, **settings):
        result = work.report(command, *options, program(name), scenario, **settings)
        assert result.status == 0 and result.out.endswith("ok\n"), (result.status, result.out, result.err)
        return result
    return run


def notes(result):
    return [note["kind"] for note in result.process["notes"]]


@pytest.mark.parametrize("compiler", [
    "cc -std=c99 -O0", "cc -std=c99 -O2 -fno-pie -no-pie", "cc -O2 -fno-pie -no-pie -fuse-ld=gold",
    "c++ -x c++ -std=c++11 -O2"])
def test_the_header_needs_no_flag(work, compiler):
    subprocess.run([*compiler.split(), *STRICT, PORTABLE, "-o", work / "portable"], check=True)
    assert work.execute(work / "portable").out == "inactive\n"
    assert work.preload(work / "portable").out == "active\n"


def test_the_header_works_in_a_library(work):
    library = work.build(PORTABLE, "-shared", "-fPIC", "-Dmain=portable", "-Wl,--no-undefined", name="libp.so")
    (work / "host.c").write_text("int portable(void);\nint main(void) { return portable(); }\n")
    host = work.build(work / "host.c", library)
    assert (work.execute(host).out, work.preload(host).out) == ("inactive\n", "active\n")


def test_linking_takes_the_place_of_preloading(work):
    (work / "bin").mkdir()
    (work / "lib").mkdir()
    shutil.copy(BILGE, work / "bin")
    shutil.copy(LIBRARY, work / "lib")
    flags = subprocess.check_output(["pkg-config", f"--define-variable=libdir={work / 'lib'}", "--libs",
                                     BUILD / "bilge.pc"], text=True).split()
    flags = ["-Wl,--as-needed", *flags, f"-Wl,-rpath,{work / 'lib'}"]
    portable = work.build(PORTABLE, *flags)
    assert work.execute(portable).out == work.bilge("run", portable).out == "active\n"
    (work / "plain.c").write_text('#include <string.h>\nint main(int n, char **v) { return !strndup(*v, 4); }\n')
    assert "5 bytes in 1 block lost" in work.execute(work.build(work / "plain.c", "-fno-builtin", *flags)).err


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_criterion_tests_fail_if_they_leak(work, level):
    suite = work.build("api/criterion.c", level, "-lcriterion")
    assert work.execute(suite).status == 0
    result = work.bilge("run", suite)
    assert re.findall(r"\[FAIL\] (\S+):", result.err) == ["widgets::leaky"] and "blocks lost: 1" in result.err


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_manuals_examples_print_what_it_says(work, level):
    examples = re.findall(r"^```c\n(.*?)^```\n\n((?: {4}[^\n]*\n)*)", (SOURCE / "docs/api.md").read_text(), re.M | re.S)
    assert len(examples) == 3
    for code, output in examples:
        (work / "example.c").write_text(code)
        example = work.build(work / "example.c", level, *["-lcriterion"] * ("criterion" in code))
        result = work.bilge("collect", example)
        assert (result.status, result.out, work.execute(example).status) == (0, textwrap.dedent(output), 0)


@pytest.mark.parametrize("scenario", scenarios("calls", "old_blocks_never_look_young", "only_collect_reclaims",
                                               "rules_apply_to_checks_and_requests"))
def test_calls(play, scenario):
    assert notes(play("calls", scenario)) == []


@pytest.mark.parametrize("command", [["run"], ["collect", "--dry-run"]])
def test_only_collect_reclaims(play, command):
    assert play("calls", "only_collect_reclaims", *command).lost == (1, 777)


def test_reports_show_generations_and_triggers(play, work, program):
    result = play("calls", "old_blocks_never_look_young", "run")
    assert notes(result) == [] and [leak["generations"] for leak in result.process["leaks"]] == [[0, 0, 1]]
    assert result.process["collector"]["triggers"] == {"growth": 0, "pressure": 0, "idleness": 0, "request": 4097}
    text = work.bilge("collect", "--dry-run", program("calls"), "only_collect_reclaims").err
    assert "0 new, 0 through one collection, 1 through more" in text and "(2 by request)" in text


def test_rules_apply_to_checks_and_requests(play, work):
    (work / "rules").write_text("leak:lose_what_a_rule_excuses\n")
    assert play("calls", "rules_apply_to_checks_and_requests", "collect", "--suppressions=rules").lost == (1, 30)


@pytest.mark.parametrize("scenario", scenarios("finalizers", "a_hung_one_holds_up_only_finalizers",
                                               "growth_runs_them_without_a_request"))
def test_finalizers(play, scenario):
    assert notes(play("finalizers", scenario)) == []


def test_growth_runs_finalizers_in_any_mode(play):
    assert play("finalizers", "growth_runs_them_without_a_request", "run").reclaimed == 0


def test_a_hung_finalizer_is_reported(play):
    note, = play("finalizers", "a_hung_one_holds_up_only_finalizers").process["notes"]
    assert (note["kind"], note["count"], note["stack"][0]["function"]) == ("hung-finalizer", 1, "owner_new")


@pytest.mark.parametrize("scenario", scenarios("weak"))
def test_weak_references(play, scenario):
    assert notes(play("weak", scenario)) == []


@pytest.mark.parametrize("scenario", scenarios("lsan", "print_the_recoverable_check", "enable_too_often",
                                               "unregister_another_region"))
def test_lsan_calls(play, scenario):
    result = play("lsan", scenario, "run")
    assert result.lost == (1, 777) and len(result.processes) == 1


def test_the_one_lsan_check_ends_the_process(work, program):
    result = work.preload(program("lsan"), "the_one_check_replaces_the_last", env={"LSAN_OPTIONS": "exitcode=9"})
    assert (result.status, result.out, result.err.count("777 bytes in 1 block lost;")) == (9, "", 1)


@pytest.mark.parametrize("options, answer, reports", [
    ("", 1, 2), ("leak_check_at_exit=0", 1, 1), ("detect_leaks=0", 0, 0), ("suppressions=rules", 0, 0)])
def test_the_recoverable_lsan_check_obeys_options(work, program, options, answer, reports):
    (work / "rules").write_text("leak:lose\n")
    result = work.preload(program("lsan"), "print_the_recoverable_check", env={"LSAN_OPTIONS": options})
    assert (result.out, result.err.count("777 bytes in 1 block lost;")) == (f"{answer} ok\n", reports)


@pytest.mark.parametrize("scenario, call", [("enable_too_often", "__lsan_enable"),
                                            ("unregister_another_region", "__lsan_unregister_root_region")])
def test_misuse_of_lsan_calls_is_fatal(work, program, scenario, call):
    result = work.preload(program("lsan"), scenario)
    assert (result.status, result.out) == (23, "") and call in result.err


@pytest.mark.parametrize("scenario", scenarios("streams", "a_hundred_thousand_are_lost", "count_the_closed",
                                               "a_suppressed_owner_keeps_its_stream"))
def test_closing_streams(play, scenario):
    assert notes(play("streams", scenario, "collect", "--close-streams", "--threshold=4M")) == []


def test_a_hundred_thousand_streams_fit_in_256_descriptors(play, work, program):
    process = play("streams", "a_hundred_thousand_are_lost", "collect", "--close-streams").process
    assert process["collector"]["streams_closed"] > 100000 - 256
    assert sum(group["blocks"] for group in process["unclosed"]) == 100000 and process["lost"]["blocks"] == 0
    assert "errno 24" in work.bilge("collect", program("streams"), "a_hundred_thousand_are_lost").out


def test_a_suppressed_owner_keeps_its_stream(play, work):
    (work / "rules").write_text("leak:hide_logger\n")
    play("streams", "a_suppressed_owner_keeps_its_stream", "collect", "--close-streams", "--suppressions=rules")


@pytest.mark.parametrize("option, closed", [("--show-all", 2), ("--dry-run", 0), ("--suppressions=rules", 1)])
def test_streams_are_closed_only_where_allowed(play, work, option, closed):
    (work / "rules").write_text("leak:lose_written_stream\n")
    assert play("streams", "count_the_closed", "collect", "--close-streams", option).out == f"{closed} ok\n"


def test_a_streams_site_is_never_in_bilge(play, work):
    play("streams", "count_the_closed", "collect", "--close-streams")
    findings = json.loads((work / "report.json").read_text())["findings"]
    assert {finding["site"]["function"] for finding in findings} == {"lose_stream", "lose_written_stream"}


@pytest.mark.parametrize("command", ["run", "collect"])
@pytest.mark.parametrize("scenario", scenarios("quarantine", "a_second_free_is_still_caught",
                                               "a_zombie_is_left_at_exit"))
def test_quarantine(play, command, scenario):
    result = play("quarantine", scenario, command, "--quarantine")
    assert result.lost == ((1, 777) if scenario == "a_zombie_hides_no_leak" else (0, 0))


def test_zombies_that_are_pointed_to_are_listed(play, work, program):
    result = play("quarantine", "a_zombie_is_left_at_exit", "gate", "--quarantine", "--output=saved.bilge")
    zombie, = result.process["notes"]
    assert (zombie["kind"], zombie["count"], zombie["standing"]) == ("zombie", 1, "listed")
    assert (zombie["stack"][0]["function"], zombie["allocation_stack"][0]["function"]) == ("evict", "parcel_new")
    root, cache, target = zombie["path"]
    assert (root["name"], cache["offset"], target["site"]["function"]) == ("the_cache", 8, "parcel_new")
    assert work.report("report", "saved.bilge").process["notes"] == [zombie]
    text = work.bilge("run", "--quarantine", program("quarantine"), "a_zombie_is_left_at_exit").err
    assert re.search(r"dangling pointer.*freed in.*evict.*allocated in.*held by `the_cache`", text, re.S)


def test_a_second_free_of_a_zombie_is_caught(work, program):
    result = work.report("run", "--quarantine", program("quarantine"), "a_second_free_is_still_caught")
    assert result.status == -signal.SIGABRT and "double-free" in notes(result)


@pytest.mark.parametrize("scenario", scenarios("triggers", "lose_steadily", "keep_more_than_the_limit",
                                               "lose_until_allocation_fails", "a_thread_stalls_in_mid_swap"))
def test_idleness(play, scenario):
    assert play("triggers", scenario, "collect", "--discard").process["collector"]["triggers"]["idleness"] > 0


@pytest.mark.parametrize("scenario", ["one_great_block_is_lost", "it_is_lost_after_an_idle_collection"])
def test_an_idle_program_spills_whatever_its_dead_stack_holds(play, scenario):
    assert play("triggers", scenario).reclaimed > 100_000_000


def test_probation_waits_for_a_thread_that_has_not_run(play):
    play("triggers", "a_thread_stalls_in_mid_swap", "collect", "--discard")


def test_max_heap_is_kept_to_while_collections_help(play):
    result = play("triggers", "lose_steadily", "collect", NEVER, "--max-heap=40M")
    assert int(result.out.split()[0]) < 64 and result.process["collector"]["triggers"]["pressure"] > 0
    play("triggers", "keep_more_than_the_limit", "collect", NEVER, "--max-heap=40M")


def test_a_cgroups_limit_is_pressure(work, program):
    """The process sees a cgroup with 64 MB left, in a mount namespace of its own."""
    if work.execute("unshare", "-rm", "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup").status != 0:
        pytest.skip("mount namespaces are not allowed")
    script = """mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
        echo 67108864 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes && exec "$@" """
    result = work.execute("unshare", "-rm", "sh", "-c", script, "sh", BILGE, "collect", NEVER,
                          program("triggers"), "lose_steadily")
    assert int(result.out.split()[0]) < 300 and "by pressure" in result.err


def test_a_failed_allocation_collects(play):
    result = play("triggers", "lose_until_allocation_fails", "collect", NEVER)
    assert result.process["collector"]["triggers"]["pressure"] > 0
