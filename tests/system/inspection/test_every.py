"""--every: reports that are refreshed with nobody there."""
import json
import os
import signal
import subprocess

import pytest

from support import wait_for

WAYS = ["run", "collect", "run --exec"]


def processes(path):
    return json.loads(path.read_text())["processes"] if path.exists() else []


def surveys(path):
    return max((1 + len(process["earlier_memory"]) for process in processes(path)), default=0)


@pytest.mark.parametrize("way", WAYS)
def test_a_killed_service_leaves_its_report_and_its_successor_leaves_that(work, start, subjects, way):
    command = f"{way} --every=50ms --output=r.json --output=m.prom"
    first = start(command, subjects / "service")
    wait_for(lambda: surveys(work / "r.json") >= 3 and (work / "m.prom").exists())
    os.killpg(first.child.pid, signal.SIGKILL)
    first.child.communicate()
    left = (work / "r.json").read_bytes()
    process = processes(work / "r.json")[0]
    assert process["pid"] == first.pid and process["lost"]["blocks"] > 0

    second = start(command, subjects / "shapes", "table")
    wait_for(lambda: surveys(work / f"r.{second.pid}.json") >= 2 and "shapes" in (work / "m.prom").read_text())
    assert second.finish() == 0
    last = processes(work / f"r.{second.pid}.json")[0]
    assert last["ending"] == "returned" and last["live"] and (work / "r.json").read_bytes() == left
    assert [path.name for path in work.folder.glob("*.prom")] == ["m.prom"]
    subprocess.run(["promtool", "check", "metrics"], input=(work / "m.prom").read_bytes(), check=True)


@pytest.mark.parametrize("way", ["run", "run --exec"])
@pytest.mark.parametrize("name", ["r.json", "r.%p.json"])
def test_a_run_that_ends_leaves_one_file(work, start, subjects, way, name):
    running = start(f"{way} --every=20ms --output={name}", subjects / "shapes", "lose")
    path = work / name.replace("%p", str(running.pid))
    wait_for(lambda: surveys(path) >= 3)
    assert running.finish() == 0
    assert list(work.folder.glob("*.json")) == [path] and processes(path)[0]["ending"] == "returned"


def test_the_launcher_keeps_the_last_check_of_a_program_that_is_killed(work, start, subjects):
    running = start("run --every=20ms --output=r.json", subjects / "shapes", "lose")
    wait_for(lambda: surveys(work / "r.json"))
    os.kill(running.pid, signal.SIGKILL)
    assert running.child.wait(60) == -signal.SIGKILL
    check, end = processes(work / "r.json")
    assert check["lost"]["bytes"] == 777 and "killed" in end["cause"]


def test_forked_workers_are_checked_too(work, start, subjects):
    start("run --every=20ms --output=r.json", subjects / "shapes", "worker")
    wait_for(lambda: [process["lost"]["bytes"] for process in processes(work / "r.json")] == [0, 777])


def test_a_long_history_is_thinned_and_keeps_its_start(work, start, subjects):
    start("run --every=1ms --output=r.json", subjects / "shapes", "table")
    oldest = wait_for(lambda: surveys(work / "r.json") > 1 and processes(work / "r.json"))[0]["earlier_memory"][0]
    process = wait_for(lambda: [p for p in processes(work / "r.json") if len(p["collector"]["timeline"]) > 50])[0]
    times = [survey["time_ms"] for survey in process["earlier_memory"]]
    assert len(times) == 31 and times == sorted(times) and process["earlier_memory"][0] == oldest
    at_first = sum(site["bytes"] - site["growth"]["bytes"] for site in process["sites"])
    assert oldest["live"] - at_first in (0, 4096)  # the first check may have caught dprintf with its buffer
