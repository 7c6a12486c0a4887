"""The promise of `collect`: memory is reclaimed, and no byte is ever wrong."""
import os
import re
import signal

import pytest

from support import BILGE, LIBRARY, SOURCE, Workspace, functions_in
from support.scenarios import CANNOT_RUN_HERE, program_fixture

MB = 1 << 20
CALLS = """clone fadvise64 fcntl fstatfs ftruncate madvise mmap mprotect mremap munmap openat pipe2 pread64 pwrite64
    read sync_file_range uname vmsplice write""".split()
saboteur = program_fixture("saboteur.c", "-lseccomp")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("spilling")).build("core/spilling.c", "-fno-optimize-sibling-calls")


@pytest.fixture
def play(work, program):
    def run(scene, *options, under=(), status=0, env=None):
        result = work.checking.report("collect", "--threshold=2M", *options, *under, program, scene, env=env)
        if result.status == CANNOT_RUN_HERE:
            pytest.skip("this machine lacks the feature or the privilege")
        assert result.status == status and (status or result.out.endswith("ok\n")), (result.out, result.err)
        result.processes = [process for process in result.processes if process["command"][0] == str(program)]
        return result
    return run


def preloaded(work, prefix, options, *command):
    result = work.execute(*prefix, "/usr/bin/env", f"LD_PRELOAD={LIBRARY}",
                          f"BILGE_OPTIONS=collect=1:output={work / 'report.bilge'}:{options}", *command, timeout=60)
    if result.status == CANNOT_RUN_HERE:
        pytest.skip("this machine lacks the feature or the privilege")
    return result


def notes(result, kind):
    return [note for note in result.process["notes"] if note["kind"] == kind]


def reasons(result):
    return " ".join(note["text"] for note in notes(result, "not-reclaimed"))


def memory(result, kind):
    return result.process["collector"][f"{kind}_bytes"]


def test_what_is_lost_is_spilled_and_still_counted(play):
    result = play("lose_for_good")
    assert result.lost[0] >= 48 * MB // 2000 and result.lost[1] == 2000 * result.lost[0] <= 48 * MB + 2000
    assert memory(result, "reclaimed") == memory(result, "spilled") > 32 * MB
    assert sum(leak["reclaimed"]["bytes"] for leak in result.process["leaks"]) == memory(result, "spilled")
    assert memory(result, "dropped") == memory(result, "freed") == 0 and not result.process["notes"]


def test_discard_frees_and_writes_nothing(play):
    result = play("lose_for_good", "--discard")
    assert memory(result, "reclaimed") == memory(result, "freed") > 16 * MB and memory(result, "disk") == 0


def test_a_program_that_loses_nothing_writes_nothing(play):
    assert memory(play("no_loss"), "disk") == 0


@pytest.mark.parametrize("scene", ["only_read", "fork_resize_free"])
def test_hidden_blocks_come_back_and_their_site_is_named(play, scene):
    result = play(scene)
    assert {functions_in(note["stack"])[1] for note in notes(result, "hidden-pointers")} == {"hide_blocks"}
    assert not any("hide_blocks" in functions_in(leak["stack"]) for leak in result.process["leaks"])


def test_a_dry_run_sees_reads(play):
    assert {functions_in(note["stack"])[1] for note in notes(play("only_read", "--dry-run"), "would-break")} == {
        "hide_blocks"}


@pytest.mark.parametrize("scene", ["advice", "free_protected", "advice_beside_a_reader", "advice_at_once",
                                   "other_ways_to_zeros"])
def test_advice_and_protection_act_as_on_glibcs_memory(play, scene):
    play(scene)


def test_a_dry_run_that_cannot_spill_says_that_it_proves_nothing(play):
    assert "does not show that --discard is safe" in reasons(play("small_files", "--dry-run"))


def test_locking_all_memory_hides_no_leak(play):
    result = play("lock_all")
    assert result.lost[0] >= 48 * MB // 2000 and not notes(result, "hidden-pointers")


def test_nothing_is_dropped_for_a_limit_on_addresses(play):
    result = play("out_of_addresses")
    assert memory(result, "dropped") == 0 and "ulimit -v" in reasons(result)


def test_discard_says_why_max_heap_does_not_hold(play):
    assert "outgrew --max-heap" in reasons(play("no_loss", "--discard", "--max-heap=32M"))


@pytest.mark.parametrize("scene", ["locked", "not_dumped"])
def test_a_secret_stays_off_the_disk(play, scene):
    assert memory(play(scene), "spilled") > 16 * MB


@pytest.mark.parametrize("scene, reason", [("undumpable", "undumpable"), ("small_files", "ulimit -f"),
                                           ("linked_requests", "links io_uring"), ("jailed", "chroot")])
def test_the_report_says_why_nothing_is_spilled(play, scene, reason):
    result = play(scene)
    assert memory(result, "reclaimed") == 0 and reason in reasons(result)


def test_a_jail_with_the_folder_in_it_is_spilled_in(work, play):
    (work / "var/tmp").mkdir(parents=True)
    for folder in (".", "var", "var/tmp"):
        (work / folder).chmod(0o777)
    assert memory(play("jailed"), "spilled") > 32 * MB


@pytest.mark.parametrize("scene", ["registered_buffer", "busy_queue", "failed_execs"])
def test_nothing_that_the_kernel_holds_stops_it(play, scene):
    assert memory(play(scene), "spilled") > 24 * MB


def test_a_write_by_the_kernel_in_the_instant_of_the_exchange_is_kept(work, program, saboteur):
    """Every exchange is held up between its last look at the old pages and the new mapping."""
    result = preloaded(work, [saboteur, "slow", "mremap", 1], "max-heap=4M", program, "trickle")
    assert result.out == "spilled\nok\n"


@pytest.mark.parametrize("call", CALLS)
def test_a_system_call_of_a_spill_fails(work, program, saboteur, call):
    hits = 0
    for one_in in (1, 6):
        result = preloaded(work, [saboteur, "fail", call, one_in], "threshold=2M:max-heap=16M", program, "come_and_go")
        assert result.out == "ok\n", result.err
        hits += int(re.search(r"sabotaged (\d+)", result.err)[1])
    assert hits > 0


@pytest.mark.parametrize("scene", ["reachable_growth", "sparse_pages"])
def test_max_heap_holds_for_what_is_reachable(work, program, scene):
    result = work.report("collect", "--max-heap=32M", program, scene)
    assert (result.status, result.out) == (0, "ok\n") and memory(result, "cold") > 16 * MB


@pytest.mark.parametrize("folder, cause", [("absent", "No such file"), ("/dev/shm", "in memory"), ("/proc", "")])
def test_a_folder_that_will_not_do_is_an_error(work, folder, cause):
    result = work.bilge("collect", f"--spill-dir={folder}", "echo", "ran")
    assert (result.status, result.out) == (125, "") and folder in result.err and cause in result.err


def test_the_disk_is_left_to_others(play):
    """The launcher is made to believe that the disk had far more free at the start."""
    result = play("lose_for_good", env={"BILGE_OPTIONS": f"spill-room={1 << 60}"})
    free = os.statvfs("/var/tmp")
    assert memory(result, "disk") <= free.f_bavail * free.f_frsize / 128 + 4 * MB


@pytest.fixture
def limited(work):
    """A prefix under which a process sees a cgroup of 64 MB."""
    if work.execute("unshare", "-rm", "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup").status != 0:
        pytest.skip("mount namespaces are not allowed")
    script = """mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
        echo 67108864 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes && exec "$@" """
    return ["unshare", "-rm", "sh", "-c", script, "sh"]


@pytest.mark.parametrize("disk", [[], ["prlimit", "--fsize=1000000"]], ids=["disk", "no-disk"])
def test_past_the_limit_it_stays_level(play, limited, disk):
    result = play("level", under=limited + disk, env={"ROUND_MB": "150"})
    rounds = [tuple(map(int, line.split())) for line in result.out.splitlines()[:-1]]
    assert all(resident < 96 and files < 32 for resident, files, _ in rounds), rounds
    assert rounds[-1][2] < rounds[0][2] + 24 and memory(result, "dropped") > 400 * MB, rounds


def test_a_cgroup_that_is_full_of_active_cache_has_room(play, limited):
    script = """cd /sys/fs/cgroup && echo 134000000 | tee memory.current >memory/memory.usage_in_bytes &&
        printf 'anon 0\\nactive_file 60000000\\ntotal_active_file 60000000\\n' | tee memory.stat >memory/memory.stat &&
        echo 134217728 | tee memory.max >memory/memory.limit_in_bytes && cd "$OLDPWD" && exec "$@" """
    assert memory(play("fill_most_of_the_limit", under=limited + ["sh", "-c", script, "sh"]), "dropped") == 0


def test_pages_that_were_used_are_never_dropped(play, limited):
    assert memory(play("used_is_never_dropped", under=limited), "dropped") > 0


@pytest.mark.parametrize("scene", ["touch_dropped", "free_dropped"])
def test_a_touch_of_a_dropped_page_gives_the_report(work, program, limited, scene):
    result = work.execute(*limited, BILGE, "collect", program, scene)
    assert (result.status, result.out) == (-signal.SIGSEGV, "")
    assert "dropped" in result.err.splitlines()[0] and "hides pointers" in result.err


@pytest.mark.parametrize("discards", [True, False])
def test_a_crash_after_blocks_were_freed_says_so_first(work, program, discards):
    result = work.bilge("collect", "--threshold=1M", *["--discard"] * discards, program, "crash")
    assert result.status == -signal.SIGSEGV
    assert bool(re.search(r"crashed after .* freed", result.err.splitlines()[0])) == discards


@pytest.mark.parametrize("options", [[], ["--discard"]], ids=["spill", "discard"])
def test_a_cycle_that_is_reclaimed_in_parts_is_one_finding(work, options):
    demo = work.build(SOURCE / "tools/demo/sessions.c", "-O0")
    result = work.bilge("collect", "--threshold=2M", *options, demo, 10000)
    assert re.findall(r"^#\d.* in ([\d,]+) blocks", result.err, re.M) == ["40,000"]
