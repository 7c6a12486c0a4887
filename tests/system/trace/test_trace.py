"""`bilge trace`: where each kind of loss is put, how often the command runs, and what is said when it cannot tell."""
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import generator
import jsonschema
import pytest

from support import BILGE, SOURCE, Workspace, functions_in, line_of, wait_for

LOSSES, OBJECTS = "trace/losses.c", "trace/objects.cc"
SCHEMA = json.loads((SOURCE / "docs/report.schema.json").read_text())


@pytest.fixture(scope="session")
def losses(tmp_path_factory):
    folder = Workspace(tmp_path_factory.mktemp("losses"))
    return {level: folder.build(LOSSES, level, name=f"losses{level}") for level in ("-O0", "-O2")}


def trace(work, *words, status=0, **options):
    result = work.report("trace", *words, **options)
    assert result.status == status, result
    return json.loads((work / "report.json").read_text())["findings"]


WAYS = [
    ("freed", "freed", "config_free", "struct config.path"),
    ("wiped", "freed", "wipe_and_free", "struct config.path"),
    ("overwritten", "overwritten", "overwritten", "global"),
    ("returned", "returned", "load", "text"),
    ("dropped", "returned", "dropped", None),
    ("scope", "returned", "scope", "item"),
    ("long_loop", "returned", "long_loop", "item"),
    ("out_parameter", "returned", "out_parameter", "aligned"),
    ("sorted", "freed", "sorted", "offset 1592 of a block of 1600 bytes from add_name"),
    ("packed", "overwritten", "packed", "odd.item"),
    ("cycle", "overwritten", "cycle", "ring"),
    ("argument", "returned", "take_argument", "argument"),
    ("thread_local", "exited", "fill_cache", "a thread-local variable"),
    ("jumped", "returned", "risk", "item"),
    ("stream", "returned", "stream", "file"),
    ("hidden", "overwritten", "hidden", "global"),
    ("amid_signals", "returned", "amid_signals", "item"),
    ("beside_waiter", "overwritten", "beside_waiter", "global"),
    ("in_child", "overwritten", "in_child", "global"),
    ("coroutine", "freed", "coroutine", "item"),
    ("packed_local", "overwritten", "packed_local", "event.data"),
    ("brace", "returned", "brace", "item"),
]


@pytest.mark.parametrize("way, how, function, holder", WAYS, ids=[way[0] for way in WAYS])
def test_the_place_of_a_loss(work, losses, way, how, function, holder):
    loss = trace(work, losses["-O0"], way)[0]["lost_at"]
    assert (loss["how"], loss["holder"], loss["site"]["line"]) == (how, holder, line_of(LOSSES, f"/* {way} */"))
    assert "unsure" not in loss
    assert trace(work, losses["-O2"], way)[0]["lost_at"]["site"]["function"] == function


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_generated_programs(work, level):
    # In the last, gcc moves an array through vector registers.
    seeds = [*range(5), 178]
    assert [generator.trace(BILGE, seed, level, work.folder) for seed in seeds] == ["right"] * len(seeds)


def test_without_debug_information(work):
    program = work.build(LOSSES, "-g0")
    loss = trace(work, program, "returned")[0]["lost_at"]
    assert (loss["how"], loss["site"]["function"], loss["site"]["line"]) == ("returned", "load", None)
    assert trace(work, program, "freed")[0]["lost_at"]["holder"] == "offset 8 of a block of 16 bytes from config_new"
    work.execute("strip", program)
    assert trace(work, program, "freed")[0]["lost_at"]["holder"] == "offset 8 of a block of 16 bytes"


def test_cxx_objects(work):
    program = work.build(OBJECTS)
    for way, kind in ("thrown", "shapes::Square"), ("contained", "shapes::Square"), ("shared", "<Peer"):
        finding, = trace(work, program, way)
        assert finding["lost_at"]["site"]["line"] == line_of(OBJECTS, f"/* {way} */")
        assert kind in finding["type"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_only_the_reference_that_was_kept_is_left(work, losses, level):
    finding, = trace(work, losses[level], "owners")
    reference, = finding["unreleased"]
    assert (reference["count"], reference["through"], functions_in(reference["stack"])[0]) == (
        1, "retain", "adopt_badly")
    assert "unreleased_unsure" not in finding


@pytest.mark.parametrize("way, taker, helper", [
    ("by_getter", "by_getter", "owner_get"), ("by_setter", "owner_set", "share"), ("by_timer", "start_timer", None),
    ("by_birth", "by_birth", "inlined_new"), ("by_factory", "by_factory", None)])
def test_a_reference_starts_at_the_function_that_took_it(work, losses, way, taker, helper):
    for program in losses.values():
        finding, = trace(work, "--output=saved.bilge", program, way)
        reference, = finding["unreleased"]
        assert functions_in(reference["stack"])[0] == taker
        # A constructor that has a frame has returned by then, and is no longer in the stack.
        assert reference.get("through") == (None if way == "by_birth" and program == losses["-O0"] else helper)
    work.report("report", "saved.bilge")
    assert json.loads((work / "report.json").read_text())["findings"] == [finding]


@pytest.mark.parametrize("way, taker, rival", [
    ("creator_first", "adopt_badly", None), ("two_globals", "set_kept", "set_returned"),
    ("either", "either", "start_timer")])
def test_a_creator_that_lets_go_before_the_holders(work, losses, way, taker, rival):
    finding, = trace(work, losses["-O0"], way)
    reference, = finding["unreleased"]
    assert functions_in(reference["stack"])[0] == taker
    assert f"taken in {rival} (" in finding["unreleased_unsure"] if rival else "unreleased_unsure" not in finding


def test_a_count_of_items_is_not_taken_for_one_of_references(work, losses):
    finding, = trace(work, losses["-O0"], "queued")
    assert "may count something else" in finding["unreleased_unsure"]


def test_a_gobject(work):
    finding, = trace(work, work.build("trace/gobject.c", "-O1", "-l:libgobject-2.0.so.0"))
    reference, = finding["unreleased"]
    outside_glib = [name for name in functions_in(reference["stack"]) if name and not name.startswith("g_")]
    assert finding["type"] == "GObject" and outside_glib[0] == "export_item"


def test_findings_share_a_run_as_far_as_watchpoints_go(work, losses):
    findings = trace(work, losses["-O0"], "counted", "freed", "dropped", "scope", "packed", "out_parameter")
    assert len(findings) == 5 and all("lost_at" in finding for finding in findings)
    assert (work / "runs").read_text() == "xx"
    holders = {finding["lost_at"]["holder"] for finding in trace(work, losses["-O0"], "together")}
    assert holders == {"global", "second", "third", "fourth", "fifth"}


def test_what_is_traced(work, losses):
    command = [losses["-O0"], "freed", "dropped"]
    assert ["lost_at" in finding for finding in trace(work, "--finding=2", *command)] == [False, True]
    assert "no finding #3" in work.bilge("trace", "--finding=3", *command).err
    work.bilge("gate", "--baseline=known", "--update-baseline", losses["-O0"], "freed")
    assert [finding["lost_at"]["site"]["function"] for finding in trace(work, "--baseline=known", *command)
            if "lost_at" in finding] == ["dropped"]
    assert "again" not in work.bilge("trace", losses["-O0"], "counted").err
    assert (work / "runs").read_text() == "x"


def test_output_is_shown_once_and_the_status_is_the_programs(work, losses):
    result = work.bilge("trace", "sh", "-c", f"{losses['-O0']} freed; echo once >&2; exit 3")
    assert (result.status, result.out, result.err.count("once\n")) == (3, "ok\n", 1)
    assert result.err.index("running the command again") < result.err.index("#1")
    assert "it was stored in struct config.path, in config_new (" in result.err


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_input_is_given_again(work, losses, source):
    (work / "input").write_text("skipped\n" + "c\n" * 500 + "b\n")
    command = f"{BILGE} trace --output=report.json -- {losses['-O0']} from_input"
    work.execute("sh", "-c", f"cat input | {command}" if source == "pipe" else f"(read -r x; {command}) <input")
    finding, = json.loads((work / "report.json").read_text())["findings"]
    assert finding["lost_at"]["site"]["line"] == line_of(LOSSES, "from_input b")


def test_like_blocks_that_are_lost_apart_are_two_findings(work, losses):
    findings = trace(work, "sh", "-c", f"for x in a b; do echo $x | {losses['-O0']} from_input; done")
    assert {finding["lost_at"]["site"]["line"] for finding in findings} == {
        line_of(LOSSES, f"from_input {x}") for x in "ab"}


@pytest.mark.parametrize("way", ["later", "earlier"])
def test_a_leak_that_moves_between_runs(work, losses, way):
    assert trace(work, losses["-O0"], way)[0]["lost_at"]["site"]["line"] == line_of(LOSSES, "/* later, earlier")


@pytest.mark.parametrize("way, reason", [("once", "did not recur"), ("by_kernel", "changed by the kernel")])
def test_what_cannot_be_told_is_said(work, losses, way, reason):
    finding, = trace(work, losses["-O0"], way)
    assert "lost_at" not in finding and reason in finding["untraced"]


@pytest.mark.parametrize("refused, reason", [("attach", "ptrace was refused"), ("watch", "watchpoints were refused")])
def test_a_refusal_gives_the_ordinary_report(work, losses, refused, reason):
    result = work.execute(work.build("trace/refuse.c"), refused, BILGE, "trace", losses["-O0"], "freed")
    assert result.status == 0 and reason in result.err and "30 bytes in 1 block lost" in result.err


def test_an_interrupt_leaves_the_program_running(work, losses):
    child = work.start(BILGE, "trace", losses["-O0"], "stalls")
    pid = int(wait_for(lambda: (work / "pid").exists() and (work / "pid").read_text()))
    assert "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text()
    os.kill(child.pid, signal.SIGTERM)
    wait_for(lambda: "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text())
    (work / "go").touch()
    errors = child.communicate(timeout=60)[1]
    assert child.returncode == -signal.SIGTERM and "the tracing was interrupted" in errors
    assert (work / "runs").read_text() == "xxx"


def test_a_second_interrupt_ends_the_run(work, losses):
    child = work.start(BILGE, "trace", losses["-O0"], "stalls")
    pid = int(wait_for(lambda: (work / "pid").exists() and (work / "pid").read_text()))
    os.kill(child.pid, signal.SIGTERM)
    wait_for(lambda: "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text())
    os.kill(child.pid, signal.SIGTERM)
    assert "the tracing was interrupted" in child.communicate(timeout=60)[1]
    assert not Path(f"/proc/{pid}").exists()


def test_every_run_starts_with_the_same_signals(work, losses):
    script = (f"import os; os.system('{losses['-O0']} freed');"
              "open('log', 'a').write(open('/proc/self/status').read())")
    work.bilge("trace", "/usr/bin/python3", "-S", "-c", script)
    first, second = (line for line in (work / "log").read_text().splitlines() if line.startswith("SigBlk"))
    assert first == second


def test_a_copy_of_standard_output_is_shown_once(work, losses):
    result = work.execute("sh", "-c", f"{BILGE} trace sh -c '{losses['-O0']} freed; echo once >&3' 3>&1")
    assert result.out == "ok\nonce\n" and "lost when" in result.err


def test_the_formats_lead_with_the_loss(work, losses):
    outputs = [f"--output={name}" for name in ("saved.bilge", "a.sarif", "a.txt")]
    findings = trace(work, *outputs, losses["-O0"], "freed", "owners")
    jsonschema.validate(json.loads((work / "report.json").read_text()), SCHEMA)
    line = line_of(LOSSES, "/* freed */")
    assert (work / "a.txt").read_text().splitlines()[1].strip() == findings[0]["lost_at"]["text"]
    result = json.loads((work / "a.sarif").read_text())["runs"][0]["results"][0]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == line
    shown = work.report("report", "--verdict", "saved.bilge", env={"GITHUB_ACTIONS": "true"})
    assert json.loads((work / "report.json").read_text())["findings"] == findings
    assert f",line={line},title=Leak::30 bytes in 1 block lost; lost when its owner was freed" in shown.err


def test_a_failed_gate_ends_with_the_command_that_traces(work, losses):
    words = [str(losses["-O0"]), "freed", "it's $(here)", "two\nlines", ""]
    last = work.bilge("gate", "--output=gate.json", "--wrapper=config_*", *words).err.splitlines()[-1]
    printed = subprocess.check_output(["bash", "-c", "printf '%s\\0' " + last.split("lost: ", 1)[1]], text=True)
    assert printed.split("\0")[:-1] == ["bilge", "trace", "--wrapper=config_*", "--", *words]
    assert "bilge trace" not in work.bilge("gate", "sh", "-c", shlex.quote(words[0])).err
