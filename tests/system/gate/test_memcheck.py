"""bilge-valgrind beside the real Valgrind: kinds of block, rules, options and XML."""
import re
import shutil
import socket
from xml.etree import ElementTree

import pytest

from support import BUILD, Workspace

VALGRIND = BUILD / "bilge-valgrind"
EVERYTHING = ["--leak-check=full", "--show-leak-kinds=all", "--errors-for-leak-kinds=all", "--error-exitcode=9"]
LEAKS = ["operators", "allocators", "libraries", "inlined", "thread", "unloaded", "reachable", "interior"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("memcheck")).build("gate/memcheck.cc", "-std=c++17", "-l:libz.so.1")


def records(log):
    return re.findall(r"^==\d+== (.* blocks are .*) in loss record", log, re.M)


def rules_in(log):
    return "".join(re.findall(r"^ *\{\n.*?^ *\}\n", log, re.M | re.S))


def test_records_and_rules_agree_with_valgrinds(work, program):
    theirs, ours = (work.execute(tool, *EVERYTHING, "--gen-suppressions=all", program, *LEAKS)
                    for tool in ("valgrind", VALGRIND))
    # The unloaded library loses a cycle, of which the tools may call different members definite.
    their_part, our_part = ("".join(part for part in result.err.split("== \n") if ": unloaded()" not in part)
                            for result in (theirs, ours))
    assert (ours.status, records(our_part)) == (theirs.status, records(their_part)) and len(records(our_part)) > 25
    for writer, reader in (theirs, VALGRIND), (ours, "valgrind"):
        (work / "rules").write_text(rules_in(writer.err))
        result = work.execute(reader, "-q", *EVERYTHING, "--suppressions=rules", program, *LEAKS)
        assert (result.status, result.err) == (0, "")


def test_rules_for_one_step_hide_no_other(work, program):
    log = work.execute(VALGRIND, *EVERYTHING, "--gen-suppressions=all", program, "allocators", "libraries").err
    (work / "rules").write_text(rules_in(log))
    assert (records(work.execute(VALGRIND, *EVERYTHING, "--suppressions=rules", program, *LEAKS[:5]).err)
            == records(work.execute(VALGRIND, *EVERYTHING, program, "operators", "inlined", "thread").err))


def test_the_gate_shares_rules_with_valgrind_under_link_time_optimisation(work):
    program = work.build("gate/memcheck.cc", "-std=c++17", "-flto", "-l:libz.so.1")
    words = ["valgrind", "-q", "--leak-check=full", "--show-leak-kinds=all", "--error-exitcode=9"]
    steps = ["operators", "inlined", "thread"]
    (work / "theirs").write_text(rules_in(work.execute(*words, "--gen-suppressions=all", program, *steps).err))
    assert work.bilge("gate", "--suppressions=theirs", program, *steps).status == 0
    log = work.bilge("run", "--show-all", "--gen-suppressions=valgrind", program, *steps).err
    (work / "ours").write_text(rules_in(log))
    assert work.execute(*words, "--suppressions=ours", program, *steps).status == 0


def test_leak_sanitizers_unknown_module_is_an_unloaded_library(work, program):
    (work / "rules").write_text("leak:<unknown module>\n")
    statuses = [work.bilge("gate", "--suppressions=rules", program, step).status for step in ("unloaded", "inlined")]
    assert statuses == [0, 23]


@pytest.mark.parametrize("steps", [["runtime", "thread"], ["thread", "_exit"]])
def test_what_the_runtimes_keep_is_not_reported(work, program, steps):
    assert records(work.execute(VALGRIND, *EVERYTHING, program, *steps).err) == [
        "333 bytes in 1 blocks are definitely lost"]
    clean = work.execute(VALGRIND, *EVERYTHING, program, *(step for step in steps if step != "thread"))
    assert (clean.status, clean.out) == (0, "ok\n") and "no leaks are possible" in clean.err


@pytest.mark.parametrize("runtime, name", [("libc", "_IO_file_doallocate"), ("cxx", "libstdc++")])
def test_unless_that_is_asked_for(work, program, runtime, name):
    result = work.execute(VALGRIND, *EVERYTHING, f"--run-{runtime}-freeres=no", program)
    assert (result.status, len(records(result.err))) == (9, 1) and name in result.err


@pytest.mark.parametrize("heuristics, sizes", [("all", [12, 100]), ("none", [12, 16, 32, 100]),
                                               ("newarray", [12, 16, 100]), ("multipleinheritance", [12, 32, 100])])
def test_a_pointer_into_the_middle_is_a_possible_loss(work, program, heuristics, sizes):
    log = work.execute(VALGRIND, "--leak-check=full", f"--leak-check-heuristics={heuristics}", program, "interior").err
    assert records(log) == [f"{size} bytes in 1 blocks are possibly lost" for size in sizes]


def test_an_image_that_exec_replaces_has_no_log(work):
    own_shell = shutil.copy("/bin/bash", work.folder)
    log = work.execute(VALGRIND, "--trace-children=yes", own_shell, "-c", "/bin/true; exec /bin/true").err
    assert re.findall(r"Command: (.*)", log) == ["/bin/true"] * 2


def test_pools_are_turned_off(work):
    assert work.execute(VALGRIND, "-q", "printenv", "G_SLICE").out == "always-malloc\n"


def test_lsans_variable_does_not_turn_the_check_off(work, kinds):
    assert work.execute(VALGRIND, *EVERYTHING, kinds, "tree", env={"LSAN_OPTIONS": "detect_leaks=0"}).status == 9


def shape(log):
    """Without what differs by nature: numbers that name things, the allocator's module, and advice."""
    log = re.sub(r"(==|--)[\d:. ]+(==|--) ?|0x[0-9A-F]+| \(in .*| \(\S*vg_replace.*", "", log)
    return [line for line in log.splitlines() if line]


@pytest.mark.parametrize("words", [
    ["--exit-on-first-error=yes", "--error-markers=BEGIN,END", "--demangle=no", "--fullpath-after=programs/"],
    ["-s", "--suppressions=rules", "--read-inline-info=no", "--time-stamp=yes", "--num-callers=2"]])
def test_options_shape_the_log_as_they_do_valgrinds(work, program, words):
    (work / "rules").write_text("{\nkept\nMemcheck:Leak\nfun:malloc\nfun:*reachable*\n}\n")
    theirs, ours = (work.execute(tool, "-q", *EVERYTHING, *words, program, "reachable", "inlined")
                    for tool in ("valgrind", VALGRIND))
    assert (ours.status, shape(ours.err)) == (theirs.status, shape(theirs.err))


@pytest.mark.parametrize("which", ["yes", "all"])
def test_open_descriptors_are_those_that_valgrind_lists(work, program, which):
    theirs, ours = (work.execute("sh", "-c", f'exec "$0" -q --track-fds={which} "$1" descriptors 9</dev/zero', tool,
                                 program) for tool in ("valgrind", VALGRIND))
    theirs, ours = (sorted(line for line in shape(result.err) if re.search("^FILE|^Open|inherited|memcheck.cc", line))
                    for result in (theirs, ours))
    assert ours == theirs and "Open file descriptor 3: /dev/null" in ours


def test_every_option_of_valgrinds_is_known(work):
    names = set(re.findall(r"^ +(--[a-z][-a-z0-9]*)=", work.execute("valgrind", "--help-debug").out, re.M))
    assert len(names) > 100
    assert [name for name in names if "unknown option" in work.execute(VALGRIND, f"{name}=no", "--version").err] == []


@pytest.mark.parametrize("word, reason", [("--vgdb-error=0", "debugger"), ("--xtree-leak=yes", "xtree"),
                                          ("--alignment=64", "16 bytes"), ("--trace-malloc=yes", "inside Valgrind"),
                                          ("--exit-on-first-error=yes", "--error-exitcode")])
def test_what_cannot_be_done_is_refused_with_the_reason(work, word, reason):
    result = work.execute(VALGRIND, word, "echo")
    assert (result.status, result.out) == (125, "") and word in result.err and reason in result.err


def test_options_for_other_checks_are_named_as_idle(work):
    assert "no effect: --track-origins=yes\n" in work.execute(VALGRIND, "--track-origins=yes", "--vgdb=no", "true").err


def test_the_command_line_alone(work, kinds):
    (work / ".valgrindrc").write_text("--unheard-of\n")
    assert work.execute(VALGRIND, "--command-line-only=yes", "--leak-check=full", "--error-exitcode=-1", kinds,
                        "tree").status == 255


def test_the_main_stack_can_be_larger(work):
    assert work.execute(VALGRIND, "-q", "--main-stacksize=104857600", "sh", "-c", "ulimit -s").out == "102400\n"


# Test::Valgrind starts the tool, reads its XML through a pipe, and hands over what it understood.
READER = """
use Test::Valgrind::Session; use Test::Valgrind::Command; use Test::Valgrind::Tool; use Test::Valgrind::Action;
@Printer::ISA = 'Test::Valgrind::Action';
sub Printer::report {
    my $data = $_[2]->data;
    print join("|", $_[2]->kind, $data->{leakedbytes}, @{$data->{stack}[1]}[2, 4, 5]), "\\n" unless $_[2]->is_diag;
}
sub Printer::abort { die $_[2] }
sub Printer::status { 0 }
my $tool = shift;
Test::Valgrind::Session->new(valgrind => $tool, no_def_supp => 1, allow_no_supp => 1)->run(
    command => Test::Valgrind::Command->new(args => [@ARGV]), tool => Test::Valgrind::Tool->new(tool => 'memcheck'),
    action => Printer->new);
"""


def test_a_real_reader_takes_the_xml_as_it_takes_valgrinds(work, program):
    theirs, ours = (work.execute("perl", "-e", READER, tool, program, "operators", "reachable", "interior")
                    for tool in ("/usr/bin/valgrind", VALGRIND))
    assert (ours.status, sorted(ours.out.split())) == (0, sorted(theirs.out.split()))
    assert ours.out.count("Leak_") == 11


def test_each_process_can_have_a_document_with_rules_that_work(work, kinds):
    odd = "<&\x01\udcff]]>"
    work.execute(VALGRIND, "--xml=yes", "--xml-file=%q{NAME}.%n", "--gen-suppressions=all",
                 "--xml-user-comment=<test>one</test>", kinds, "forked", "tree", odd, env={"NAME": "out"})
    own, childs = (ElementTree.parse(work / f"out.{number}").getroot() for number in (1, 2))
    assert [part.tag for part in own if part.tag != "error"] == [
        "protocolversion", "protocoltool", "preamble", "pid", "ppid", "tool", "logfilequalifier", "usercomment", "args",
        "status", "status", "errorcounts", "suppcounts"]
    assert (own.findtext("usercomment/test"), childs.findtext("ppid")) == ("one", own.findtext("pid"))
    (work / "rules").write_text("".join(rule.text for root in (own, childs) for rule in root.iter("rawtext")))
    result = work.execute(VALGRIND, "--xml=yes", "--xml-fd=2", "--suppressions=rules", kinds, "forked", "tree")
    again = ElementTree.fromstring(result.err)
    assert again.find("error") is None and again.find("suppcounts/pair") is not None


def test_a_shared_document_holds_the_errors_of_children(work, kinds):
    with socket.create_server(("127.0.0.1", 0)) as server:
        work.execute(VALGRIND, "--xml=yes", f"--xml-socket=127.0.0.1:{server.getsockname()[1]}", "--trace-children=yes",
                     "sh", "-c", f"{kinds} tree; {kinds} twice; kill -9 $$")
        errors = ElementTree.parse(server.accept()[0].makefile("rb")).findall("error")
    assert [error.findtext("kind") for error in errors] == ["Leak_DefinitelyLost", "InvalidFree", "ClientCheck"]
    assert len({error.findtext("unique") for error in errors}) == 3
