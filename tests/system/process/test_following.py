"""Every descendant is checked, or listed with the reason why not."""
import ctypes
import json
import os
import shutil
import subprocess

import pytest

from support import BILGE, LIBRARY, Workspace, wait_for

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change users and root folders")

WAYS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve", "execveat", "handler",
        "vfork", "posix_spawn", "posix_spawnp", "system", "popen", "wordexp"]
HAS_PIDFD_SPAWN = hasattr(ctypes.CDLL(None), "pidfd_spawn")
WAYS += ["pidfd_spawn", "pidfd_spawnp"] * HAS_PIDFD_SPAWN


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("ways")).build("launch/ways.c")


def running(result, program):
    [process] = [p for p in result.processes if p["command"][0] == str(program)]
    return process


@pytest.mark.parametrize("way", WAYS + ["syscall"])
def test_each_way_to_run_a_program_is_followed(work, ways, leak, way):
    result = work.report("gate", ways, way, leak, 40)
    assert (result.status, result.out) == (23, "ok\n")
    assert running(result, leak)["lost"]["bytes"] == 40
    assert all(p["checked"] for p in result.processes)


@pytest.mark.parametrize("way", WAYS)
def test_a_cleared_environment_stays_clear(work, ways, way):
    command = [ways, way, "/usr/bin/env", "A=it is"]
    assert work.report("run", *command).out == work.execute(*command).out


def test_pidfd_spawn_is_found_only_where_libc_has_it(work, ways):
    assert work.bilge("run", ways, "pidfd_spawn", "/bin/true", "").status == (0 if HAS_PIDFD_SPAWN else 77)


@pytest.mark.parametrize("preload", ["libm.so.6", LIBRARY])
def test_a_child_with_its_own_preload_is_followed(work, leak, preload):
    result = work.report("run", "env", f"LD_PRELOAD={preload}", "sh", "-c", f"echo $LD_PRELOAD; exec {leak} 40")
    assert (result.out, result.lost) == (f"{preload}\nok\n", (1, 40))


def test_the_first_process_is_the_one_started(work, leak):
    result = work.report("run", "sh", "-c", f"echo $$; {leak} 8; exec {leak} 16")
    assert [p["lost"]["bytes"] for p in result.processes] == [16, 8]
    assert result.process["pid"] == result.processes[1]["ppid"] == int(result.out.split()[0])


def test_a_wide_tree_is_complete(work, leak):
    result = work.report("run", "sh", "-c", f"seq 120 | xargs -n1 -P30 {leak}")
    sizes = [p["lost"]["bytes"] for p in result.processes if p["command"][0] == str(leak)]
    assert sorted(sizes) == list(range(1, 121))


def test_a_failed_exec_leaves_no_trace(work, leak):
    (work / "plain").write_text("")
    result = work.report("gate", "sh", "-c", f"./plain; env ./plain; ./missing; {leak} 0")
    assert result.status == 0 and all(p["checked"] for p in result.processes)


def test_a_program_deleted_after_its_run_has_symbols(work, leak):
    result = work.report("run", "sh", "-c", f"cp {leak} brief; ./brief 8; rm brief")
    assert running(result, "./brief")["leaks"][0]["stack"][0]["function"] == "block"


def build_unservable(work, kind):
    if kind == "musl":
        (work / "ld-musl-x86_64.so.1").symlink_to("/lib64/ld-linux-x86-64.so.2")
        return work.build("launch/leak.c", f"-Wl,--dynamic-linker={work / 'ld-musl-x86_64.so.1'}")
    if kind == "32-bit":
        return work.build("launch/exit32.c", "-m32", "-nostdlib", "-static")
    return work.build("launch/leak.c", "-static" if kind == "statically" else "-fsanitize=address")


@pytest.mark.parametrize("kind", ["statically", "sanitizer", "musl", "32-bit"])
def test_an_unservable_program_runs_natively_and_is_listed(work, ways, kind):
    program = build_unservable(work, kind)
    script = work / "script"
    script.write_text(f"#!{program} 0\n")
    script.chmod(0o755)
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    native = work.execute(program, 0, env=env)
    for command in [program, 0], [script], ["env", program, 0], [ways, "posix_spawn", program, 0]:
        result = work.report("run", *command, env=env)
        assert (result.status, result.out, result.err) == (0, native.out, "")
        [unchecked] = [p for p in result.processes if not p["checked"]]
        assert kind in json.dumps(unchecked)
    assert work.bilge("gate", program, 0, env=env).status == 125
    assert work.preload("env", program, 0, env=env) == native
    assert kind in work.bilge("run", "--exec", program, 0, env=env).err


def test_ldd_does_not_list_the_library(work, leak):
    result = work.report("run", "ldd", leak)
    assert "libc.so" in result.out and "bilge" not in result.out
    assert all(p["checked"] for p in result.processes)


def test_valgrind_gets_no_preload(work):
    valgrind = shutil.copy("/bin/cat", work / "valgrind")
    result = work.report("run", "env", valgrind, "/proc/self/maps")
    assert "libbilge" not in result.out and "bilge-valgrind" in json.dumps(result.process)


def test_descendants_of_a_static_program_are_followed(work, leak):
    (work / "parent.c").write_text("#include <stdlib.h>\nint main(int c, char **v) { return system(v[1]); }")
    result = work.report("run", work.build(work / "parent.c", "-static"), f"{leak} 40")
    assert not result.process["checked"] and running(result, leak)["lost"]["bytes"] == 40


@needs_root
def test_a_setuid_program_is_listed(work, leak):
    program = shutil.copy(leak, work / "privileged")
    os.chown(program, 65534, 65534)
    program.chmod(0o4755)
    result = work.report("gate", program, 0)
    assert (result.status, result.out) == (125, "ok\n") and "setuid" in json.dumps(result.process)


@needs_root
def test_a_program_that_cannot_reach_the_library_gets_no_warning(work):
    script = "chroot '.' or die; exec '/true'"
    for path in ["/bin/true", "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6"]:
        copy = work / path.removeprefix("/bin").lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    result = work.report("run", "perl", "-e", script)
    assert (result.status, result.err) == (0, "") and "cannot be read" in json.dumps(result.process)


@needs_root
def test_a_process_still_reaches_the_launcher_after_dropping_privileges(work):
    assert work.report("run", "perl", "-MPOSIX", "-e", "setuid 65534 or die").process["checked"]


@pytest.mark.parametrize("flags", ["-rn", "-rpf"])
def test_new_namespaces_are_followed(work, leak, flags):
    if work.execute("unshare", flags, "true").status != 0:
        pytest.skip("user namespaces are not allowed here")
    result = work.report("gate", "sh", "-c", f"for i in $(seq 30); do unshare {flags} {leak} $i & done; wait")
    assert result.status == 23 and all(p["checked"] for p in result.processes)
    assert sorted(p["lost"]["bytes"] for p in result.processes if p["command"][0] == str(leak)) == list(range(1, 31))


@pytest.mark.parametrize("flags, status", [([], 0), (["--strict"], 125)])
def test_a_killed_descendant_is_listed(work, leak, waits, flags, status):
    script = f"mkfifo in out; {waits} <>in >out & read pid <out; kill -9 $pid; wait; {leak} 0"
    result = work.report("gate", *flags, "sh", "-c", script)
    assert result.status == status and "killed" in json.dumps(running(result, waits))


def test_no_ending_is_made_up_for_a_silent_descendant(work, leak):
    (work / "crash.c").write_text("int main(void) { __builtin_trap(); }")
    crash, static = work.build(work / "crash.c"), work.build("launch/leak.c", "-static", name="static")
    for program, statuses in (crash, [0, 125]), (static, [125, 125]):
        for flags, status in zip([[], ["--strict"]], statuses):
            result = work.report("gate", *flags, "sh", "-c", f"ulimit -c 0; {program} 3 3; {leak} 0")
            process = running(result, program)
            assert (result.status, process["ending"], process["status"]) == (status, "unknown", 0)


def test_a_descendant_that_outlives_the_command_is_checked_and_reports_again_later(work, leak, waits):
    script = f"mkfifo out; exec 3<&0; {waits} <&3 1<>out & read pid <out; echo $pid; {leak} 0"
    child = work.start(BILGE, "gate", "--output=r.json", "sh", "-c", script, stdin=subprocess.PIPE)
    pid = int(child.stdout.readline())
    assert child.wait(60) == 0
    survivor, = (p for p in json.loads((work / "r.json").read_text())["processes"] if p["pid"] == pid)
    assert (survivor["checked"], survivor["ending"], survivor["lost"]["bytes"]) == (True, "running", 0)
    child.stdin.close()
    late = work / f"r.{pid}.json"
    wait_for(late.exists)
    assert json.loads(late.read_text())["processes"][0]["lost"]["bytes"] == 777


def test_launchers_nest(work, leak):
    result = work.report("gate", BILGE, "run", "--output=inner.json", leak, 40)
    assert result.status == 0 and result.lost == (0, 0) and all(p["checked"] for p in result.processes)
    assert [p["lost"]["bytes"] for p in json.loads((work / "inner.json").read_text())["processes"]] == [40]


def test_collect_covers_the_command_and_the_users_programs(work, leak):
    def reclaiming(*flags):
        result = work.report("collect", *flags, "sh", "-c", f"{leak} 0; /bin/true; true")
        return [p["collector"]["mode"] == "reclaim" for p in result.processes]

    assert reclaiming() == [True, True, False]
    assert reclaiming("--system") == [True, True, True]
    assert reclaiming("--skip=leak") == [True, False, False]
    assert reclaiming("--only=bin/true") == [True, False, True]
