"""The launcher stands in for its program: status, signals, descriptors and environment."""
import ctypes
import contextlib
import json
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support import BILGE, LIBRARY, wait_for


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.mark.parametrize("command", ["run", "collect", "gate"])
@pytest.mark.parametrize("script, status", [
    ("exit 77", 77), ("kill -TERM $$", -signal.SIGTERM), ("kill -KILL $$", -signal.SIGKILL)])
def test_it_ends_as_the_program_did(work, command, script, status):
    assert work.report(command, "sh", "-c", script).status == status


def test_programs_that_cannot_run(work):
    (work / "plain").write_text("")
    (work / "script").write_text("#!/no/such/shell\n")
    (work / "script").chmod(0o755)
    for program, status, message in [("no-such-program", 127, "not found in PATH"), ("./plain", 126, "denied"),
                                     ("./script", 127, "/no/such/shell"), ("/", 126, "denied"), ("", 127, "cannot")]:
        for flags in [], ["--exec"]:
            result = work.bilge("run", *flags, program)
            assert result.status == status and message in result.err, result


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": "libm.so.6", "Z": "last"}, {"LD_PRELOAD": ""}])
def test_the_environment_is_the_programs_own(work, env):
    for command in ["env"], ["env", "env"], ["bash", "-c", "env; true"], ["perl", "-e", "print `env | sort`"]:
        assert work.report("run", *command, env=env).out == work.execute(*command, env=env).out


def test_the_gate_turns_pools_off_unless_told_otherwise(work):
    lines = work.report("gate", "env", env={"PYTHONMALLOC": "debug"}).out.splitlines()
    assert {"G_SLICE=always-malloc", "G_DEBUG=gc-friendly", "PYTHONMALLOC=debug", "SYSTEMD_MEMPOOL=0"} <= set(lines)


@pytest.mark.parametrize("setup", ["exec 7</dev/null", "exec <&- 2>&-", "trap '' CHLD INT PIPE; umask 077"])
def test_descriptors_and_dispositions_are_inherited_unchanged(work, setup):
    for probe in "ls /proc/self/fd", "grep -E '^(SigBlk|SigIgn|Umask)' /proc/self/status":
        native = work.execute("bash", "-c", f"{setup}; exec {probe}")
        assert work.execute("bash", "-c", f'{setup}; exec "$0" run {probe}', BILGE).out == native.out != ""


def test_a_closed_output_is_seen_at_once(work):
    child = work.start(BILGE, "run", "sh", "-c", "echo early; exec >&-; read line; exit $line", stdin=subprocess.PIPE)
    assert child.stdout.read() == "early\n"
    child.stdin.write("5\n")
    child.stdin.flush()
    assert child.wait(60) == 5


def test_each_signal_arrives_once_however_it_was_addressed(work):
    child = work.start(BILGE, "run", work.build("launch/signals.c"))
    child.stdout.readline()
    for send in os.kill, os.killpg, os.kill, os.killpg:
        send(child.pid, signal.SIGRTMIN)
        assert child.stdout.readline() == "got 0\n"
        # Signals of one number are queued in order, so a second copy would come before this.
        ctypes.CDLL(None).sigqueue(child.pid, signal.SIGRTMIN, 5)
        assert child.stdout.readline() == "got 5\n"
    ctypes.CDLL(None).sigqueue(child.pid, signal.SIGRTMIN, 99)
    assert child.wait(60) == 0


@pytest.mark.parametrize("wake_launcher", [True, False])
def test_it_stops_and_continues_with_the_program(work, waits, wake_launcher):
    child = work.start(BILGE, "run", waits, stdin=subprocess.PIPE)
    pid = int(child.stdout.readline())
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state(child.pid) == "T")
    os.kill(child.pid if wake_launcher else pid, signal.SIGCONT)
    out, err = child.communicate(timeout=60)
    assert (child.returncode, out) == (0, "ok\n") and "777" in err


@pytest.mark.parametrize("number, ignored", [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGINT, True)])
def test_an_interrupt_cuts_the_inspection_of_survivors_short(work, number, ignored):
    script = f"mkfifo out; exec 3<&0; {work.build('gate/deaf.c')} <&3 1<>out & read pid <out; echo $pid"
    child = work.start(BILGE, "gate", "--output=r.json", "sh", "-c", script, stdin=subprocess.PIPE,
                       preexec_fn=lambda: signal.signal(number, signal.SIG_IGN if ignored else signal.SIG_DFL))
    pid = int(child.stdout.readline())
    knock = f"ShdPnd:\t{1 << 32:016x}"
    wait_for(lambda: knock in Path(f"/proc/{pid}/status").read_text())
    child.send_signal(number)
    status = child.wait(60)
    os.killpg(child.pid, signal.SIGKILL)
    report = json.loads((work / "r.json").read_text())
    survivor, = (process for process in report["processes"] if process["pid"] == pid)
    assert (status == -number, "interrupted" in survivor["cause"]) == (not ignored, not ignored)
    assert "gate passed" not in report["remarks"]


def test_job_control_from_a_terminal(work, waits):
    terminal, device = os.openpty()
    shell = work.start("setsid", "-cw", "bash", "--norc", "-i", stdin=device, stdout=device, stderr=device)
    os.close(device)

    def type_and_expect(keys, pattern):
        os.write(terminal, keys.encode())
        screen = ""
        while not (match := re.search(pattern, screen)):
            assert select.select([terminal], [], [], 60)[0], screen
            screen += os.read(terminal, 4096).decode()
        return match

    pid = type_and_expect(f"{BILGE} run {waits}\n", r"[\r\n](\d+)\r\n")[1]
    type_and_expect("\x1a", "Stopped")
    assert state(pid) == "T"
    os.write(terminal, b"fg\n")
    wait_for(lambda: state(pid) != "T")
    type_and_expect("\x03", "bilge:")
    type_and_expect("echo status=$?; exit\n", "status=130")
    shell.wait(60)
    os.close(terminal)


def test_a_stopped_launcher_does_not_hold_the_program(work, waits):
    child = work.start(BILGE, "run", waits, stdin=subprocess.PIPE)
    pid = int(child.stdout.readline())
    child.send_signal(signal.SIGSTOP)
    child.stdin.close()
    wait_for(lambda: state(pid) == "Z")
    child.send_signal(signal.SIGCONT)
    assert "777" in child.stderr.read() and child.wait(60) == 0


def test_the_program_reports_for_itself_once_the_launcher_is_killed(work, waits):
    child = work.start(BILGE, "run", waits, stdin=subprocess.PIPE, env={"TMPDIR": str(work.folder)})
    child.stdout.readline()
    child.kill()
    child.wait()
    out, err = child.communicate(timeout=60)
    assert out == "ok\n" and "777" in err and "lose" in err


def test_connections_without_the_token_change_nothing(work, waits):
    child = work.start(BILGE, "run", "--output=r.json", waits, stdin=subprocess.PIPE)
    environment = Path(f"/proc/{int(child.stdout.readline())}/environ").read_text()
    name = environment.partition("launcher=")[2].partition(":")[0]
    idle = [socket.socket(socket.AF_UNIX) for _ in range(300)]
    for connection in idle:
        connection.connect(name)
    idle[-1].sendall(bytes(4096))
    child.stdin.close()
    assert child.stdout.readline() == "ok\n"
    time.sleep(0.1)
    for connection in idle:
        connection.close()
    assert child.wait(60) == 0
    assert [p["lost"]["bytes"] for p in json.loads((work / "r.json").read_text())["processes"]] == [777]
    assert not os.path.exists(name)


@pytest.mark.parametrize("program, missing, status", [
    ("/opt/mine", 0, 125), (None, 0, 125), ("/usr/bin/true", 0, 0), ("/opt/mine", 8, 125), ("/opt/mine", 1 << 40, 125)])
def test_a_bad_record_is_no_pass(work, waits, program, missing, status):
    child = work.start(BILGE, "gate", "--baseline=known", "--update-baseline", "--output=r.json", waits,
                       stdin=subprocess.PIPE)
    environment = Path(f"/proc/{int(child.stdout.readline())}/environ").read_text()
    name, token = (re.search(rf"\b{key}=([^:\0]*)", environment)[1] for key in ("launcher", "token"))
    started, record = 0, 5  # enum channel_event

    def send(event, text, body, missing=0):
        header = struct.pack("<32s3I2H2Q2IQ", token.encode(), event, 7, 1, 0, 0, 1, 1, len(text), 0,
                             len(body) + missing)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(name)
            connection.sendall(header + text.encode() + body)
            connection.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionResetError):
                assert connection.recv(1) == b""

    if program:
        send(started, program, b"")
    send(record, "/", b"BILGEREC", missing)
    child.communicate(timeout=60)
    command, sender = json.loads((work / "r.json").read_text())["processes"]
    assert child.returncode == status and command["checked"] and "bad record" in sender["cause"]


def test_it_needs_no_temporary_folder(work, leak):
    assert work.report("run", leak, 24, env={"TMPDIR": "/no/such/folder"}).lost == (1, 24)


def test_a_report_that_cannot_be_written_goes_to_standard_error(work, leak):
    (work / "out").mkdir()
    result = work.bilge("run", "--output=out/r.json", "sh", "-c", f"rmdir out; {leak} 4321")
    assert result.status == 125 and "r.json" in result.err and "lose" in result.err


def test_it_works_from_a_path_that_the_loader_cannot_take(work, leak):
    folder = work / "my tools: $LIB"
    (folder / ".libs").mkdir(parents=True)
    shutil.copy(BILGE, folder)
    shutil.copy(LIBRARY, folder / ".libs")
    for flags in [], ["--exec"]:
        result = work.execute(folder / "bilge", "run", *flags, "env", "-i", leak, 24)
        assert result.status == 0 and "leak.c" in result.err and "ld.so" not in result.err
    for link in Path(f"/tmp/bilge-{os.geteuid()}").iterdir():
        if link.resolve().is_relative_to(folder):
            link.unlink()
    (folder / ".libs/libbilge.so").unlink()
    result = work.execute(folder / "bilge", "run", "true")
    assert result.status == 125 and "libbilge.so" in result.err
