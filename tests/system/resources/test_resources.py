"""Mappings, descriptors and threads as findings."""
import gzip
import json
import re
import resource

import jsonschema
import pytest

from support import BILGE, SOURCE, Workspace, line_of

PAGE, LARGE = 4096, 1 << 20


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("resources"))
    for name in "mappings", "descriptors", "threads":
        work.build(f"resources/{name}.c", "-fno-optimize-sibling-calls", "-fno-ipa-icf")
    return work.folder


def gate(work, *words, **options):
    result = work.report("gate", *words, **options)
    result.findings = json.loads((work / "report.json").read_text())["findings"]
    return result


def counts(result, kind):
    found = {}
    for finding in result.findings:
        assert finding["kind"] == kind
        function = finding["site"] and finding["site"]["function"]
        found[function] = found.get(function, 0) + finding["own"]["blocks"]
    return found


@pytest.mark.parametrize("way, count, size", [
    ("dropped", 1, 3 * PAGE), ("shared", 1, PAGE), ("raw", 1, PAGE), ("file", 1, PAGE), ("grown", 1, LARGE),
    ("shrunk", 1, PAGE), ("tail_left", 1, 3 * PAGE), ("holed", 1, 3 * PAGE), ("guarded", 1, 4 * PAGE),
    ("chained", 2, 2 * PAGE), ("between_held", 1, LARGE), ("holds_a_block", 1, PAGE),
    ("after_churn", 1, 64 * LARGE + PAGE)])
def test_a_mapping_that_no_pointer_leads_to_is_lost(work, programs, way, count, size):
    result = gate(work, programs / "mappings", way)
    assert (result.status, result.out, result.lost) == (23, "ok\n", (0, 0))
    assert counts(result, "mapping") == {way: count}
    assert sum(finding["own"]["bytes"] for finding in result.findings) == size
    assert "no leaks" not in result.err


@pytest.mark.parametrize("way", """inside thread_local tagged in_a_block in_a_mapping in_shared_memory unaligned code
    made_code reserved unaccounted placed unmapped_raw past_a_hole by_its_old_start failed_remap by_their_tops
    unmapped_unseen in_epoll signal_stack inherited in_a_possible_block in_a_signal""".split())
def test_any_other_mapping_is_not(work, programs, way):
    result = work.bilge("gate", programs / "mappings", way)
    assert (result.status, result.out[:3]) == (0, "ok\n"), result.err


def test_a_mapping_that_only_lost_blocks_hold_is_lost_or_suppressed_with_them(work, programs):
    words = [programs / "mappings", "in_a_lost_block"]
    result = gate(work, "--allow=leaks", "--output=all.bilge", *words)
    assert (result.status, result.lost) == (23, (2, 24)) and "gate failed: 3 lost mappings" in result.err
    assert sum(f["own"]["bytes"] for f in result.findings if f["kind"] == "mapping") == 2 * PAGE + LARGE
    for function, status in ("new_root", 0), ("new_holder", 0), ("elsewhere", 23):
        (work / "rules").write_text(f"leak:^{function}$")
        assert work.bilge("gate", "--allow=leaks", "--suppressions=rules", *words).status == status
        assert work.bilge("report", "--verdict", "--allow=leaks", "--suppressions=rules", "all.bilge").status == status


def test_a_baseline_limits_a_mappings_bytes(work, programs):
    def status(size, *words):
        return work.bilge("gate", "--baseline=known", *words, programs / "mappings", "sized",
                          env={"SIZE": str(size)}).status
    assert [status(PAGE, "--update-baseline"), status(2 * PAGE), status(3 * PAGE)] == [0, 0, 23]
    assert "1 mapping, 4096 bytes" in (work / "known").read_text()


def test_trace_says_where_a_mapping_was_lost(work, programs):
    for way, how in ("overwritten", "overwritten"), ("file", None):
        assert work.bilge("trace", "--output=t.json", programs / "mappings", way).status == 0
        finding, = json.loads((work / "t.json").read_text())["findings"]
        frame = finding["lost_at"]["stack"][0]
        assert (finding["kind"], frame["function"]) == ("mapping", way)
        assert not how or (finding["lost_at"]["how"], frame["line"]) == (how, line_of("resources/mappings.c", "LOST"))


def test_threads_fail_once_they_have_finished_unjoined(work, programs):
    assert gate(work, programs / "threads").findings == []
    result = gate(work, programs / "threads", "forget")
    assert result.status == 23 and counts(result, "thread") == {"forgotten": 5, "c11": 1, "own_stack": 1}
    assert "gate failed: 7 threads never joined" in result.err
    assert work.bilge("gate", "--allow=threads", programs / "threads", "forget").status == 0


def test_a_running_threads_table_is_possibly_lost_as_under_valgrind(work, programs):
    result = work.execute(BILGE.with_name("bilge-valgrind"), "--leak-check=full", "--error-exitcode=9",
                          programs / "threads")
    assert result.status == 9 and re.search(r"possibly lost: \d+ bytes in 1 blocks", result.err)


def test_each_call_that_opens_is_named(work, programs):
    result = gate(work, programs / "descriptors", "every_call",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048)))
    assert result.status == 0 and set(counts(result, "descriptor")) == {"every_call"}
    calls = [group["allocator"] for group in result.process["resources"] for _ in range(group["blocks"])]
    assert sorted(calls) == sorted(
        """openat dup dup2 dup3 fcntl eventfd epoll_create1 socket mkstemp pipe pipe syscall fopen opendir setmntent
        freopen socketpair socketpair recvmsg""".split())
    assert "is anon_inode:[eventpoll]" in work.bilge("gate", "--show-all", programs / "descriptors", "every_call").err


@pytest.mark.parametrize("way, expected", [
    ("every_closing", {None: 7}), ("closed_by_a_vfork_child", {"open_first": 1}),
    ("across_exec", {"open_first": 1}),
    ("forked", {"open_first": 1, "open_log": 1}), ("all_there_are", {"all_there_are": 61})])
def test_the_table_of_descriptors_stays_true(work, programs, way, expected):
    assert counts(gate(work, programs / "descriptors", way), "descriptor") == expected


def test_inherited_descriptors_and_lost_streams_are_not_counted(work, programs):
    with open("/etc/passwd") as file:
        result = gate(work, "--fail-on=descriptors", programs / "descriptors", pass_fds=[file.fileno()])
        assert result.status == 0 and result.process["descriptors"][-1] == {
            "number": file.fileno(), "target": "/etc/passwd", "inherited": True, "memory_bytes": 0}
    assert counts(gate(work, programs / "descriptors", "lost_stream"), "stream") == {"lost_stream": 1}


def test_a_finding_without_a_stack_gets_no_ready_rule(work, programs):
    for syntax in "lsan", "valgrind":
        result = gate(work, "--strict", f"--gen-suppressions={syntax}", programs / "descriptors", "every_closing")
        assert result.status == 23 and not any(finding.get("rule") for finding in result.findings)


@pytest.mark.parametrize("way", ["lost_stream", "lost_deep_stream"])
def test_no_stack_shows_bilges_own_frames(work, programs, way):
    assert counts(gate(work, programs / "descriptors", way), "stream") == {"lost_stream": 1}
    assert not re.search(r"libbilge|preload/", (work / "report.json").read_text())


CASES = [("mappings", ["inside"], ["dropped"], "dropped", "mmap"),
         ("threads", [], ["forget"], "forgotten", "pthread_create"),
         ("descriptors", ["open_log"], ["open_log", "serve"], "serve", "memfd_create")]


@pytest.mark.parametrize("name, before, after, function, call", CASES)
def test_they_are_ordinary_findings(work, programs, name, before, after, function, call):
    strict, old, new = ["gate", "--fail-on=descriptors"], [programs / name, *before], [programs / name, *after]
    assert work.bilge(*strict, "--baseline=known", "--update-baseline", "--output=old.bilge", *old).status == 0
    assert work.bilge(*strict, "--baseline=known", *old).status == 0
    assert work.bilge(*strict, "--baseline=known", "--output=new.bilge", *new).status == 23
    assert work.bilge(*strict, "--baseline=known", "--update-baseline", *new).status == 0
    assert work.bilge(*strict, "--baseline=known", *new).status == 0

    formats = ["txt", "json", "html", "sarif", "xml", "dot", "pb.gz"]
    assert work.bilge("report", *(f"--output=r.{extension}" for extension in formats), "new.bilge").status == 0
    for extension in formats:
        data = (work / f"r.{extension}").read_bytes()
        assert function.encode() in (gzip.decompress(data) if extension == "pb.gz" else data), extension
    jsonschema.validate(json.loads((work / "r.json").read_text()),
                        json.loads((SOURCE / "docs/report.schema.json").read_text()))

    work.bilge("report", "--compare=old.bilge", "--output=change.json", "new.bilge")
    changes = {f["site"]["function"]: f["change"] for f in json.loads((work / "change.json").read_text())["findings"]}
    assert changes[function] == "new"

    for syntax in "lsan", "valgrind":
        rules = [finding["rule"] for finding in gate(work, *strict[1:], f"--gen-suppressions={syntax}", *new).findings]
        assert syntax == "lsan" or f"fun:{call}\n" in "".join(rules)
        (work / "rules").write_text("\n".join(rules))
        assert work.bilge(*strict, "--suppressions=rules", *new).status == 0
