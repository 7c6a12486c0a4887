"""Who can inspect which process, and that the program cannot tell."""
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BILGE, LIBRARY, Workspace, wait_for
from support.inspecting import Running, site_under

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
STRANGER = {"user": 65533, "group": 65533, "extra_groups": []}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")


def threads(pid):
    return sorted((task / "comm").read_text().strip() for task in Path(f"/proc/{pid}/task").iterdir())


@pytest.mark.parametrize("steps", [[], ["compute"], ["c11"], ["table", "compute"]])
def test_an_idle_or_computing_process_answers(work, start, subjects, steps):
    running = start("preload", subjects / "shapes", "lose", *steps)
    descriptors = os.listdir(f"/proc/{running.pid}/fd")
    wait_for(lambda: threads(running.pid) == ["shapes"])
    assert [work.report("inspect", running.pid).lost for _ in range(2)] == [(1, 777)] * 2
    assert os.listdir(f"/proc/{running.pid}/fd") == descriptors


def test_a_forked_worker_answers_for_its_own_blocks(work, start, subjects):
    parent = start("run", subjects / "shapes", "table", "worker")
    pids = {parent.pid, parent.next_line()[0]}
    first, worker = work.report("inspect", "--tree", parent.child.pid).processes
    assert {first["pid"], worker["pid"]} == pids and worker["ppid"] == first["pid"]
    assert (first["lost"]["bytes"], worker["lost"]["bytes"]) == (0, 777)
    assert [blocks["bytes"] for blocks in worker["live"]] == [4321] and worker["memory"]["inherited"] >= 1008000
    assert work.report("inspect", worker["pid"]).lost == (1, 777)


def test_without_a_pid_the_processes_are_listed(work, start, subjects):
    running = start("run", subjects / "shapes", "table")
    lines = {line.split()[0]: line for line in work.bilge("inspect").out.splitlines()}
    assert lines[str(running.pid)].endswith("shapes table")
    assert not {str(running.child.pid), str(os.getpid())} & set(lines)


def test_a_process_that_is_not_under_bilge_is_told_how_and_left_alone(work, subjects):
    plain = Running(work.start(subjects / "shapes", stdin=subprocess.PIPE))
    result = work.bilge("inspect", plain.pid)
    assert result.status == 125 and "bilge run -- PROGRAM" in result.err
    assert plain.finish() == 0


@pytest.mark.parametrize("words, message", [
    ("server", "not a PID"), ("0", "not a PID"), ("99999999999", "not a PID"), ("2147483647", "no process"),
    ("1 --tree", "options come before"), ("--why=clients 1", "hexadecimal"), ("--tree", "no PID"),
])
def test_bad_usage_is_named(work, words, message):
    result = work.bilge("inspect", *words.split())
    assert result.status == 125 and message in result.err


def test_a_stopped_process_is_not_waited_for(work, start, subjects):
    running = start("preload", subjects / "shapes")
    os.kill(running.pid, signal.SIGSTOP)
    wait_for(lambda: ") T " in Path(f"/proc/{running.pid}/stat").read_text())
    assert "it is stopped" in work.bilge("inspect", running.pid).err


def test_no_call_is_cut_short_or_starts_its_timeout_again(work, start, subjects):
    """Each timeout is half spent when the signal comes, so a new start would overrun by that much."""
    timed = ["sleep", "nanosleep", "poll", "select", "epoll_wait", "sigtimedwait", "timed read", "timed raw read",
             "timed getc", "timed send"]
    calls = {name: start("preload", subjects / "blocked", name)
             for name in ["read", "write", "writev", "sendmsg", "splice", "recv", "recv from mark", "recvmmsg",
                          "sendmmsg", *timed]}
    time.sleep(2)
    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(lambda running: work.bilge("inspect", running.pid), calls.values()))
    for name, running in calls.items():
        assert name in timed or "bilge-control" in threads(running.pid)
        running.child.stdin.close()
    for name, running in calls.items():
        result, overrun = map(int, running.child.stdout.read().split())
        assert result == 0 and (name not in timed or 0 <= overrun < 2000), name


@pytest.mark.parametrize("name", ["getrandom", "/dev/urandom"])
def test_nor_is_one_that_is_only_long(work, start, subjects, name):
    running = start("preload", subjects / "blocked", name)
    assert work.bilge("inspect", running.pid).status == 0
    running.child.stdin.close()
    assert running.child.stdout.read().split()[0] == "0"


def test_inspectors_that_come_at_once_stall_or_die_hold_nothing_up(work, start, subjects):
    service = start("collect", subjects / "service")
    work.bilge("inspect", service.pid)
    door, = (task for task in Path(f"/proc/{service.pid}/task").iterdir()
             if (task / "comm").read_text() == "bilge-control\n")
    (door / "fd/0").write_bytes(b"half a request")
    for delay, fate in enumerate([signal.SIGSTOP, signal.SIGKILL] * 5):
        inspector = work.start(BILGE, "inspect", service.pid)
        time.sleep(delay / 1000)
        inspector.send_signal(fate)
        service.advance()
        inspector.kill()
        inspector.wait()
    crowd = [work.start(BILGE, "inspect", f"--output={number}.json", service.pid) for number in range(6)]
    assert [inspector.wait(60) for inspector in crowd] == [0] * 6
    assert all(json.loads((work / f"{number}.json").read_text())["processes"][0]["live"] for number in range(6))
    assert service.finish() == 0


def test_a_process_that_keeps_replacing_its_program_survives(work, start):
    (work / "again").write_text('#!/bin/sh\n[ "$1" ] || echo $$\n[ -e stop ] || exec ./again more\n')
    (work / "again").chmod(0o755)
    running = start("preload", "./again")
    for _ in range(2000):
        os.kill(running.pid, 33)  # what an inspector sends, whenever it may land
        time.sleep(0.0002)
    (work / "stop").touch()
    assert running.finish() == 0


def test_the_threads_step_aside_and_never_keep_the_process_alive(work, start, subjects):
    running = start("preload", subjects / "shapes", "await", "alone", "await", "leave")
    assert work.report("inspect", running.pid).process["checked"]
    running.advance()
    assert threads(running.pid) == ["shapes"] and work.report("inspect", running.pid).process["checked"]
    assert running.finish() == 0


def test_a_container_is_inspected_from_outside(work, start, subjects):
    isolate = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "--net"]
    if work.execute(*isolate, "true").status != 0:
        pytest.skip("this machine allows no namespaces")
    (work / "image").mkdir()
    script = f'mount -t tmpfs none image && cp {subjects / "shapes"} image/inside && exec "$@"'
    running = start("run", "image/inside", "table", "lose", prefix=[*isolate, "sh", "-c", script, "sh"])
    process, = (p for p in work.report("inspect", "--tree", running.child.pid).processes if p["checked"])
    assert process["pid"] != running.pid and not (work / "image/inside").exists()
    assert process["lost"]["bytes"] == 777
    assert site_under(process, "make_table")["path"][0]["name"] == "registry.table"


@pytest.fixture
def public(subjects):
    """Copies that any user can run."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for file in (BILGE, LIBRARY, subjects / "shapes"):
            shutil.copy(file, folder)
        yield Workspace(Path(folder))


@needs_root
@pytest.mark.parametrize("starter, steps, owner_may", [
    (NOBODY, [], True), (NOBODY, ["undumpable"], False), ({}, ["drop"], False), ({}, ["drop", "dumpable"], False)])
def test_only_the_owner_or_root_may_inspect(work, public, starter, steps, owner_may):
    running = Running(public.start("./shapes", "table", *steps, env={"LD_PRELOAD": str(public / "libbilge.so")},
                                   stdin=subprocess.PIPE, **starter))
    for _ in ("before any thread is there", "and after"):
        for user, may in ((STRANGER, False), (NOBODY, owner_may)):
            result = public.execute("./bilge", "inspect", running.pid, **user)
            assert (result.status, "permission denied" in result.err) == ((0, False) if may else (125, True))
        process = work.report("inspect", running.pid).process
        assert site_under(process, "make_table")["path"][0]["name"] == "registry.table"
    assert running.finish() == 0


@needs_root
def test_no_thread_keeps_a_privilege_that_the_program_drops(work, start, subjects):
    running = start("run --every=1h", subjects / "shapes", "await", "drop")
    work.bilge("inspect", running.pid)
    running.advance()
    assert work.report("inspect", running.pid).process["checked"]
    for task in Path(f"/proc/{running.pid}/task").iterdir():
        assert "\nUid:\t65534\t65534\t65534\t65534\n" in (task / "status").read_text()


def test_the_gate_checks_what_outlives_its_command(work, subjects):
    script = f"mkfifo out; exec 3<&0; {subjects / 'shapes'} lose <&3 1<>out & read pid <out; sleep 60 >&- 2>&- &"
    child = work.start(BILGE, "gate", "--output=r.json", "sh", "-c", script, stdin=subprocess.PIPE)
    try:
        assert child.wait(60) == 23
        processes = json.loads((work / "r.json").read_text())["processes"]
        assert [p["lost"]["bytes"] for p in processes if p["ending"] == "running"] == [777, 0]
    finally:
        os.killpg(child.pid, signal.SIGKILL)
