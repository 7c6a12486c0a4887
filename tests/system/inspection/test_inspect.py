"""What `bilge inspect` says of a running process."""
import gzip
import json
import os
import pty
import re
import select
import signal
import socket
import subprocess

import jsonschema
import pytest

from support import BILGE, SOURCE, wait_for
from support.inspecting import live_from, site_of, site_under

SCHEMA = json.loads((SOURCE / "docs/report.schema.json").read_text())


@pytest.mark.parametrize("way", ["run", "collect", "preload"])
def test_a_service_under_load_shows_its_leak_and_its_list_but_not_its_cache(work, start, subjects, way):
    service = start(way, subjects / "service")
    assert work.bilge("inspect", "--output=first.bilge", service.child.pid).status == 0
    service.advance()
    process = work.report("inspect", "--since=first.bilge", "--output=r.txt", service.child.pid).process
    jsonschema.validate(json.loads((work / "report.json").read_text()), SCHEMA)

    assert (process["pid"], process["ending"]) == (service.pid, "running")
    assert {leak["stack"][0]["function"] for leak in process["leaks"]} == {"forget_reply"}
    first = process["sites"][0]
    assert (first["site"]["function"], first["growth"]["trend"]) == ("remember_client", "rising")
    assert first["growth"]["blocks"] >= 5000 and first["generations"][0] >= 1
    root, chain, target = first["path"]
    assert (root["name"], os.path.basename(root["file"])) == ("clients", "service.c")
    assert chain["name"] == "struct client.next" and abs(chain["times"] - first["blocks"] / 2) <= 2
    assert [site["site"]["function"] for site in process["sites"] if site["growth"]["trend"] != "steady"] == [
        "remember_client"]
    assert site_of(process, "fill_cache")["blocks"] in (3999, 4000)
    assert sum(blocks["bytes"] for blocks in process["live"]) == process["reachable"]["bytes"]

    growth = (work / "r.txt").read_text().split("Growth in")[1].split("The live heap")[0]
    assert "`clients`, a global in service.c" in growth and "fill_cache" not in growth
    assert service.finish() == 0


def test_the_table_that_holds_everything_comes_first(work, start, subjects):
    process = work.report("inspect", start("run", subjects / "shapes", "table", "shared").pid).process
    table = site_under(process, "make_table")
    assert table == process["sites"][0] and table["retained"] == {"blocks": 1001, "bytes": 1008000}
    assert table["path"][0]["name"] == "registry.table"
    assert site_under(process, "make_entry")["retained"] == {"blocks": 1000, "bytes": 1000000}
    owners = {blocks["site"] for blocks in live_from(process, "make_owner")}
    assert sum(site["retained"]["bytes"] for site in process["sites"] if site["number"] in owners) == 32


def test_each_kind_of_root_is_named(work, start, subjects):
    running = start("run", subjects / "shapes", "roots")
    process = work.report("inspect", running.pid).process
    roots = {site["bytes"]: site["path"][0] for site in process["sites"]}
    assert [roots[size]["holder"] for size in range(3001, 3005)] == ["stack", "thread-local", "epoll", "mapping"]
    assert roots[3001]["thread"] == roots[3002]["thread"] != running.pid
    assert os.readlink(f"/proc/{running.pid}/fd/{roots[3003]['descriptor']}") == "anon_inode:[eventpoll]"


def test_why_gives_a_path_and_every_pointer(work, start, subjects):
    running = start("run", subjects / "shapes", "shared")
    why = work.report("inspect", f"--why={running.address}", running.pid).process["why"]
    assert (why["answer"], why["retained"]["bytes"], why["path"][0]["name"]) == ("reachable", 5000, "shared_twice[0]")
    assert [link["block_size"] for link in why["referrers"] if link["holder"] == "block"] == [16, 16]
    text = work.bilge("inspect", f"--why=0x{running.address}", running.pid).err
    assert "is reachable" in text and "held by `shared_twice[0]`" in text
    assert "in no block" in work.bilge("inspect", "--why=1234", running.pid).err


def test_why_knows_a_lost_block(work, start, subjects):
    running = start("run", subjects / "shapes", "lose")
    why = work.report("inspect", f"--why={running.address}", running.pid).process["why"]
    assert (why["answer"], why["referrer_count"], why["path"][0]["block_size"]) == ("lost", 0, 777)


def test_reachable_cycles_are_listed_on_request(work, start, subjects):
    running = start("run", subjects / "shapes", "cycle", "table")
    assert "reachable_cycles" not in work.report("inspect", running.pid).process
    process = work.report("inspect", "--cycles", running.pid).process
    assert [(cycle["shape"], cycle["blocks"], cycle["loop_length"]) for cycle in process["reachable_cycles"]] == [
        ("ring", 7, 7)]
    assert process["cycles"] == 0


def test_growth_outside_the_heap_is_told(work, start, subjects):
    running = start("run", subjects / "shapes", "map")
    before = work.report("inspect", running.pid).process["memory"]
    running.advance()
    after = work.report("inspect", "--output=r.txt", running.pid).process["memory"]
    assert 8 << 20 <= after["mappings"] - before["mappings"] < 9 << 20
    assert "outside the live heap: the program's own mappings" in (work / "r.txt").read_text()
    uses = ("live", "lost", "inherited", "slack", "stacks", "mappings", "files", "bilge")
    assert sum(after[use] for use in uses) == after["resident"] and after["stacks"] > 0


def test_every_format_is_written_and_a_saved_record_gives_the_same(work, start, subjects):
    running = start("run", subjects / "shapes", "table", "cycle", "lose", "roots")
    extensions = ["txt", "json", "sarif", "xml", "html", "dot", "pb.gz", "prom"]
    assert work.bilge("inspect", "--cycles", f"--why={running.address}", "--output=r.bilge",
                      *(f"--output=a.{extension}" for extension in extensions), running.pid).status == 0
    assert work.bilge("report", *(f"--output=b.{extension}" for extension in extensions), "r.bilge").status == 0
    for extension in extensions:
        assert (work / f"a.{extension}").read_bytes() == (work / f"b.{extension}").read_bytes(), extension
    jsonschema.validate(json.loads((work / "a.json").read_text()), SCHEMA)
    assert b"make_entry" in gzip.decompress((work / "a.pb.gz").read_bytes())


def test_metrics_are_valid_and_bounded(work, start, subjects):
    sites = "".join(f"void *p{i}; void f{i}(void) {{ p{i} = malloc({i + 1}); p{i} = malloc(9); }}" for i in range(60))
    (work / "many.c").write_text(f'#include <stdlib.h>\n{sites} __attribute__((constructor)) void all(void) {{'
                                 + "".join(f"f{i}();" for i in range(60)) + "}")
    program = work.build("inspect/shapes.c", work / "many.c", "-O0", name='odd"name\\\n')
    process = work.report("inspect", "--output=m.prom", start("run", program).pid).process
    metrics = (work / "m.prom").read_text()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    for name, total in (("live", process["reachable"]), ("lost", process["lost"])):
        values = re.findall(rf"^bilge_site_{name}_bytes{{.*}} (\d+)$", metrics, re.M)
        assert len(values) == 21 and sum(map(int, values)) == total["bytes"]


def test_the_processs_own_suppressions_apply(work, start, subjects):
    (work / "rules").write_text("leak:make_other")
    process = work.report("inspect", start("run --suppressions=rules", subjects / "shapes", "lose").pid).process
    assert (process["lost"]["bytes"], process["suppressed"]["bytes"]) == (0, 777)


def test_growth_is_measured_from_another_run_too(work, start, subjects):
    work.bilge("inspect", "--output=old.bilge", start("run", subjects / "shapes", "cycle", "shared").pid)
    new = start("run", subjects / "shapes", "shared", "table")
    process = work.report("inspect", "--since=old.bilge", new.pid).process
    assert process["sites"][0] == site_under(process, "make_entry")
    assert (process["sites"][0]["growth"]["bytes"], site_under(process, "make_shared")["growth"]["bytes"]) == (10**6, 0)
    work.bilge("run", "--output=exit.bilge", "true")
    assert "holds no live heap" in work.bilge("inspect", "--since=exit.bilge", new.pid).err


def test_watch_redraws_a_table_and_marks_what_rises(work, start, subjects):
    service = start("run", subjects / "service")
    master, terminal = pty.openpty()
    watcher = work.start(BILGE, "inspect", "--watch=100ms", service.pid, stdout=terminal, env={"TERM": "xterm"})
    screens = b""
    while screens.count(b"rising    remember_client") < 3:
        assert select.select([master], [], [], 60)[0]
        screens += os.read(master, 1 << 16)
    assert screens.count(b"\033[H") >= 3 and not re.search(rb"rising +fill_cache", screens)
    service.finish()
    wait_for(lambda: (select.select([master], [], [], 0)[0] and not os.read(master, 1 << 16))
             or watcher.poll() is not None)
    assert watcher.returncode == 0 and "has ended" in watcher.stderr.read()


def test_collect_asks_for_a_collection(work, start, subjects):
    running = start("collect", subjects / "shapes")
    counts = [work.report("inspect", *flags, running.pid).process["collector"]["collections"]
              for flags in ([], ["--collect"], [])]
    assert counts == [0, 1, 1]
    refused = work.bilge("inspect", "--collect", start("run", subjects / "shapes").pid)
    assert refused.status == 125 and "bilge collect" in refused.err


def test_redis_is_inspected_under_load_with_no_failed_request(work):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    server = work.start(BILGE, "run", "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                        "--enable-debug-command", "local")
    try:
        wait_for(lambda: work.execute("redis-cli", "-p", port, "ping").out == "PONG\n")
        assert work.execute("redis-cli", "-p", port, "debug", "populate", 1000000).out == "OK\n"
        with socket.create_connection(("127.0.0.1", port)) as client, client.makefile("rb") as replies:
            inspector = work.start(BILGE, "inspect", "--output=r.json", server.pid)
            requests = 0
            while inspector.poll() is None:
                requests += 1
                client.sendall(b"INCR counter\r\nGET key:%d\r\n" % (requests % 1000000))
                assert replies.readline() == b":%d\r\n" % requests and replies.readline().startswith(b"$")
                assert replies.readline() == b"value:%d\r\n" % (requests % 1000000)
        process = json.loads((work / "r.json").read_text())["processes"][0]
        assert inspector.returncode == 0 and requests > 1 and process["reachable"]["blocks"] > 3000000
        assert process["sites"][0]["retained"]["blocks"] > 3000000
        assert process["sites"][0]["path"][0]["name"].startswith("server")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
