"""The corners of the malloc family: bad frees, damage, statistics, other interfaces, exhaustion."""
import shutil
import signal
from xml.etree import ElementTree

import pytest

from support import PROGRAMS, Workspace, functions_in


@pytest.fixture(scope="module")
def allocator(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("allocator")).build("core/allocator.c", "-fno-optimize-sibling-calls")


@pytest.mark.parametrize("scene, kind, known", [
    ("double-free", "double-free", True), ("double-free-large", "double-free", True),
    ("interior-free", "invalid-free", True), ("foreign-free", "invalid-free", False)])
def test_a_bad_free_is_reported_and_aborts(work, allocator, scene, kind, known):
    result = work.report("run", allocator, scene)
    assert result.status == -signal.SIGABRT
    [note] = result.process["notes"]
    assert note["kind"] == kind
    assert functions_in(note["stack"])[0] == "offend"
    assert ("make_victim" in functions_in(note.get("allocation_stack") or [])) == known


@pytest.mark.parametrize("scene, lost", [("overrun", (10, 777 + 40 + 512)), ("random-sizes", (1, 777)),
                                         ("libc-handle", (1, 777))])
def test_nothing_else_is_lost(work, allocator, scene, lost):
    result = work.report("run", allocator, scene)
    assert (result.out, result.status, result.lost) == ("ok\n", 0, lost)


def test_statistics_and_trimming_act_on_the_real_heap(work, allocator):
    assert work.report("run", allocator, "figures").out == "ok\n"
    assert int(ElementTree.parse(work / "info.xml").find("system[@type='max']").get("size")) > 30 << 20


@pytest.mark.parametrize("source, flags", [("built_for_jemalloc.cc", ["-ljemalloc"]), ("own_operators.cc", []),
                                           ("new_handler.cc", [])])
def test_other_ways_to_allocate(work, source, flags):
    result = work.report("run", work.build(f"core/{source}", *flags))
    assert (result.out, result.status, result.lost) == ("ok\n", 0, (1, 777))


@pytest.mark.parametrize("call", ["mallinfo2", "malloc_trim", "nallocx", "mallctl"])
def test_a_query_may_come_before_the_first_malloc(work, call):
    result = work.report("run", work.build("core/early_query.c"), call)
    assert (result.out, result.status, result.lost) == ("ok\n", 0, (1, 777))


def test_sized_frees_reach_a_programs_own_malloc(work):
    result = work.bilge("run", work.build("core/own_malloc.c", "-fno-builtin"))
    assert (result.out, result.status) == ("ok\n", 0)


def test_the_operators_of_a_closed_plugin_are_forgotten(work):
    source = "core/plugin_operators.cc"
    plugins = [work.build(source, "-shared", "-fPIC", flag, name=f"{flag[2:]}.so") for flag in ("-DOWN", "-DPLAIN")]
    shutil.copy(PROGRAMS / source, work / "host.c")
    result = work.report("run", work.build(work / "host.c"), *plugins)
    assert (result.out, result.status, result.lost) == ("ok\n", 0, (1, 777))


@pytest.mark.parametrize("command", ["run", "collect"])
def test_exhaustion_gives_null_and_still_a_report(work, allocator, command):
    result = work.report(command, allocator, "exhaust")
    assert (result.out, result.status, result.lost) == ("ok\n", 0, (0, 0))


def test_a_thread_may_first_use_the_heap_when_memory_has_run_out(work, allocator):
    result = work.report("run", allocator, "first-use-without-memory")
    assert (result.out, result.status) == ("ok\n", 0)


def test_a_failed_allocation_collects_and_tries_again(work, allocator):
    result = work.report("collect", "--discard", "--threshold=1M", allocator, "leak-past-limit")
    assert (result.out, result.status) == ("ok\n", 0)
    assert result.reclaimed > 7 * 128 << 20
