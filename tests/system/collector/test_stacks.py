"""Allocation stacks: against libunwind, and by name in reports."""
import shutil
import sys

import pytest
from support import BUILD, PROGRAMS

CHECKING = {"LD_PRELOAD": str(BUILD / ".libs/libbilge-libunwind.so"), "PYTHONMALLOC": "malloc"}

REAL_PROGRAMS = {
    "perl": ["perl", "-MList::Util=sum", "-e",
             "my %h; $h{$_} = [split //, $_] for 1 .. 5000; print sum(map { @$_ } sort { @$a <=> @$b } values %h)"],
    "python": [sys.executable, "-c",
               "import ast, concurrent.futures as f, inspect, json\n"
               "def work(module): return len(ast.unparse(ast.parse(inspect.getsource(module))))\n"
               "print(list(f.ThreadPoolExecutor(3).map(work, [ast, json, json.decoder])))"],
    "sqlite": ["sqlite3", ":memory:",
               "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)"
               " select count(distinct json_object('i', hex(i))) from n"],
    "c++": ["clang-format", "--style=LLVM", PROGRAMS / "case.h"],
    "iconv": ["iconv", "-f", "ISO-8859-2", "-t", "UTF-7", PROGRAMS / "case.h"],
    "forks": ["bash", "-c", "f() { (( $1 )) && echo $(f $(($1 - 1))) $1; }; f 8"],
}


def build_shapes(work, *flags):
    for name, frame in ("small.so", 256), ("large.so", 1024):
        work.build("stack_plugin.c", "-shared", "-fPIC", f"-DFRAME={frame}", name=name)
    return work.build("stack_shapes.c", *flags)


def stacks_of_losses(work, *command):
    result = work.report("run", *command)
    assert (result.status, result.out) == (0, "ok\n"), result
    leaks = [leak for leak in result.process["leaks"] if leak["stack"][0].get("function") == "lose_one"]
    assert leaks, result
    return [leak["stack"] for leak in leaks]


def names(stack):
    return [frame.get("function") for frame in stack]


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs_have_the_stacks_that_libunwind_finds(work, name):
    native = work.execute(*REAL_PROGRAMS[name])
    checked = work.execute(*REAL_PROGRAMS[name], env=CHECKING)
    assert native.status == 0 and (checked.status, checked.out) == (0, native.out), checked.err
    assert "differs from libunwind" not in checked.err and "cannot be preloaded" not in checked.err


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer", "-O0"])
def test_unusual_frames_have_the_stacks_that_libunwind_finds(work, flag):
    program = build_shapes(work, flag)
    for way in "realigned", "deep", "handler", "interrupted", "threads", "generated", "plugins":
        result = work.execute(program, way, env=CHECKING)
        assert (result.status, result.out) == (0, "ok\n"), (way, result.err)


def test_the_comparison_aborts_on_a_difference(work):
    """libunwind goes on through the junk that wrong tables lead to."""
    result = work.execute(build_shapes(work), "wrong", env=CHECKING)
    assert result.status == -6 and "differs from libunwind" in result.err


def test_stacks_pass_through_unusual_frames(work):
    program = build_shapes(work)
    for way, inner, outer in [("realigned", ["lose_one", "with_alloca", "realigned"], "main"),
                              ("deep", ["lose_one"] + ["recurse"] * 29, "recurse"),
                              ("handler", ["lose_one", "handler"], "main"),
                              ("interrupted", ["lose_one"], "main"),
                              ("threads", ["lose_one", "with_alloca", "realigned"], "thread_main")]:
        for stack in stacks_of_losses(work, program, way):
            assert names(stack)[:len(inner)] == inner and outer in names(stack), way


@pytest.mark.parametrize("way", ["coroutine", "generated", "wrong"])
def test_a_stack_that_cannot_be_followed_just_ends(work, way):
    for stack in stacks_of_losses(work, build_shapes(work), way):
        assert names(stack)[:2] == ["lose_one", "coroutine"]


def test_frame_pointers_stand_in_for_missing_tables(work):
    program = build_shapes(work, "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
    for stack in stacks_of_losses(work, program, "deep"):
        assert names(stack) == ["lose_one"] + ["recurse"] * 29


def test_closed_libraries_keep_their_names_and_rules(work):
    stacks = stacks_of_losses(work, build_shapes(work), "plugins")
    assert {stack[2]["module"] for stack in stacks} == {str(work / "small.so"), str(work / "large.so")}
    for stack in stacks:
        assert names(stack)[2:5] == ["call_back", "in_swapped_plugins", "main"]


def test_a_program_started_through_the_loader_is_named(work):
    program = build_shapes(work)
    loader = shutil.which("ld.so")
    for stack in stacks_of_losses(work, loader, program, "realigned"):
        assert "main" in names(stack)
