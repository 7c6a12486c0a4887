"""What an inspection and the metrics say of memory and descriptors outside the heap."""
import json
import re
import subprocess

import pytest

from support import Workspace, wait_for
from support.inspecting import site_of

PIECE = 1 << 18


@pytest.fixture(scope="module")
def grower(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("grower")).build("resources/grower.c", "-fno-optimize-sibling-calls")


def test_what_grows_is_named_whatever_it_is_made_of(work, start, grower):
    running = start("run", grower)
    assert work.bilge("inspect", "--output=first.bilge", running.pid).status == 0
    running.advance()
    result = work.bilge("inspect", "--since=first.bilge", "--output=r.json", "--output=r.txt", "--output=m.prom",
                        running.pid)
    assert result.status == 0
    process = json.loads((work / "r.json").read_text())["processes"][0]
    growth = {(site["kind"], site["stack"][0]["function"] if site["kind"] != "mapping" else site["site"]["function"]):
              site["growth"] for site in process["resource_sites"]}
    for key, size in {("mapping", "cache_segment"): PIECE, ("mapping", "share_segment"): PIECE,
                      ("mapping", "lose_segment"): PIECE + 4096, ("descriptor", "keep_upload"): PIECE,
                      ("descriptor", "keep_connection"): 0}.items():
        assert growth[key] == {"blocks": 10, "bytes": 10 * size, "trend": "rising"}, key
    assert growth["thread", "start_job"]["trend"] == "rising"
    assert process["memory"]["shared"] == process["memory"]["behind_descriptors"] == 20 * PIECE
    assert "thread" not in {group["kind"] for group in process["resources"]}

    pinned = site_of(process, "leave_survivors")["pinned_bytes"]
    assert pinned == pytest.approx(95000 * 128, rel=0.02)
    text = (work / "r.txt").read_text()
    assert re.search(r"Fragmentation.*\n.*5,000 blocks from leave_survivors", text)
    assert re.search(r"rising +keep_connection.*\n +\+10 descriptors", text)

    metrics = (work / "m.prom").read_text()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    assert re.search(r'^bilge_site_descriptors{.*site="keep_connection.*} 20$', metrics, re.M)
    assert re.search(r"^bilge_lost_mapped_bytes{.*} [1-9]", metrics, re.M)


def test_an_interpreters_pool_is_named_with_its_setting(work, start):
    script = "import os, sys; kept = [str(i) for i in range(300000)]; print(os.getpid(), flush=True); sys.stdin.read()"
    for allocator, is_hidden in ("pymalloc", True), ("malloc", False):
        running = start("run", "python3", "-c", script, env={"PYTHONMALLOC": allocator})
        result = work.bilge("inspect", running.pid)
        assert ("PYTHONMALLOC=malloc" in result.out + result.err) == is_hidden


def test_a_daemon_and_its_worker_keep_one_fresh_file(work, start, grower):
    running = start("run --every=50ms --output=m.prom", grower, "daemon")
    pids = {running.pid, running.next_line()[0]}
    assert running.child.wait(60) == 0

    def checked_at():
        text = (work / "m.prom").read_text()
        return {int(pid): time for pid, time in re.findall(r'^bilge_last_check\S*pid="(\d+)"} (.*)', text, re.M)}
    wait_for(lambda: set(checked_at()) == pids)
    before = checked_at()
    wait_for(lambda: all(checked_at()[pid] != before[pid] for pid in pids))
    subprocess.run(["promtool", "check", "metrics"], input=(work / "m.prom").read_bytes(), check=True)
    assert [path.name for path in work.folder.glob("*.prom")] == ["m.prom"]
    running.finish()
    wait_for(lambda: not checked_at())
