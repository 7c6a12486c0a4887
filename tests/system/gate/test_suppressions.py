"""Suppressions on real stacks, and LeakSanitizer's log. Each rule of matching is in tests/unit."""
import re
import shutil

import pytest

from support import line_of

ALLOCATION = line_of("gate/kinds.c", "calloc(")


def entry(*lines):
    return "\n".join(["{", "a name", "Memcheck:Leak", *lines, "}", ""])


@pytest.mark.parametrize("step, rules, status, lost", [
    ("tree", "leak:^tree$", 0, (0, 0)),
    ("tree", "\ufeff# from Windows\r\n\r\nleak:gate/kinds.c$\r\n", 0, (0, 0)),
    ("tree", "leak:add_leaf", 23, (1, 16)),
    ("tree", f"leak:kinds.c:{ALLOCATION}", 23, (2, 2016)),
    ("ring", "leak:close_loop", 0, (0, 0)),
    ("tree", entry("fun:calloc", "fun:link_new", "fun:tree"), 0, (1, 2000)),
    ("tree", entry("...", f"src:kinds.c:{ALLOCATION}"), 0, (0, 0)),
    ("tree", entry("match-leak-kinds: indirect", "fun:calloc", "obj:*/kinds"), 23, (1, 16)),
    ("ring", entry("match-leak-kinds: definite", "fun:calloc", "fun:link_new", "fun:ring"), 0, (0, 0)),
    ("ring", entry("match-leak-kinds: definite", "...", "fun:close_loop"), 0, (0, 0))])
def test_what_a_rule_takes_away(work, kinds, step, rules, status, lost):
    (work / "rules").write_text(rules, encoding="utf-8")
    result = work.report("gate", "--suppressions=rules", kinds, step)
    assert (result.status, result.lost) == (status, lost)


@pytest.mark.parametrize("rules, status", [
    ("leak:twice", 23), ("{\nname\nMemcheck:Leak\nfun:free\n}", 23),
    ("{\nname\nMemcheck:Free\nfun:free\nfun:twice\n}", 0)])
def test_only_a_rule_for_frees_hides_a_bad_free(work, kinds, rules, status):
    (work / "rules").write_text(rules)
    assert work.bilge("gate", "--suppressions=rules", "sh", "-c", f"{kinds} twice; true").status == status


def test_fontconfig_is_suppressed_without_a_rule(work, kinds):
    result = work.report("gate", "--strict", shutil.copy(kinds, work / "libfontconfig.so.1"), "tree")
    assert (result.status, result.lost, result.process["suppressed"]["blocks"]) == (0, (0, 0), 2)


def test_a_leaksanitizer_rule_hides_what_the_block_owns(work):
    program = work.build("gate/legacy.c", "-O0")
    (work / "rules").write_text("leak:node_new")
    assert work.report("run", program).lost == (10, 240)
    assert work.report("run", "--suppressions=rules", program).lost == (4, 177)


def test_files_and_the_programs_own_rules_add_up(work, kinds):
    program = work.build("launch/hooks.c", "-rdynamic", '-DRULES="leak:lose"')
    for name in "tree", "ring":
        (work / name).write_text(f"leak:^{name}$")
    command = ["sh", "-c", f"{program}; {kinds} tree ring"]
    env = {"LSAN_OPTIONS": "suppressions=ring"}
    assert work.bilge("gate", "--suppressions=tree", "--suppressions=ring", *command).status == 0
    assert work.bilge("gate", "--suppressions=tree", *command, env=env).status == 0
    assert work.bilge("gate", *command, env=env).status == 23


def test_a_relative_file_is_also_sought_beside_the_executable(work, kinds):
    (work / "bin").mkdir()
    (work / "bin/rules").write_text("leak:^tree$")
    program = shutil.copy(kinds, work / "bin")
    assert work.bilge("gate", program, "tree", env={"LSAN_OPTIONS": "suppressions=rules"}).status == 0


def test_the_loaders_thread_storage_is_suppressed_from_the_start(work):
    program = work.build("launch/leak.c", "-Dlose=like_tls_get_addr")
    assert work.report("gate", program, 40).lost == (0, 0)


@pytest.mark.parametrize("syntax, pattern", [("lsan", r"leak:\S+"), ("valgrind", r"^ *\{$.*?^ *\}$")])
def test_ready_rules_make_the_gate_pass(work, syntax, pattern):
    program = work.build("gate/legacy.c")
    result = work.bilge("gate", f"--gen-suppressions={syntax}", program)
    rules = re.findall(pattern, result.err, re.M | re.S)
    # In Valgrind's syntax, both members of the cycle have one.
    assert (result.status, len(rules)) == (23, 5 if syntax == "valgrind" else 4)
    (work / "rules").write_text("\n".join(rules))
    assert work.bilge("gate", "--suppressions=rules", program).status == 0
    assert work.bilge("gate", "--suppressions=rules", program, "new_site").status == 23


def test_unused_rules_are_listed_on_request(work, kinds):
    (work / "rules").write_text("leak:^tree$\nleak:long_gone\n" + entry("fun:nobody"))
    result = work.bilge("gate", "--suppressions=rules", "--unused-suppressions", kinds, "tree")
    assert result.status == 0
    assert re.findall(r"unused suppression at .*/rules:(.*)", result.err) == ["2: leak:long_gone", "3: a name"]


@pytest.mark.parametrize("content, message", [
    (b"leak:a\nrace:b\n", "rules:2: expected"), ("leak:a".encode("utf-16"), "UTF-16"), (None, "No such file"),
    (b"#\n" * (9 << 20), "limit")], ids=["line", "utf-16", "missing", "huge"])
def test_a_bad_file_is_refused_before_the_program_starts(work, kinds, content, message):
    if content:
        (work / "rules").write_bytes(content)
    result = work.bilge("gate", "--suppressions=rules", kinds)
    assert (result.status, result.out) == (125, "") and message in result.err


@pytest.mark.parametrize("launcher", [False, True])
def test_log_path_has_leaksanitizers_text(work, kinds, launcher):
    def run(*steps):
        env = {"LSAN_OPTIONS": "log_path='a trace':log_exe_name=1:dedup_token_length=9999:suppressions=rules"}
        return work.bilge("run", kinds, *steps, env=env) if launcher else work.preload(kinds, *steps, env=env)

    (work / "rules").write_text("leak:add_leaf")
    run()
    assert not list(work.folder.glob("a trace*"))
    result = run("pid", "ring", "tree")
    pid = result.out.split()[0]
    log = (work / f"a trace.kinds.{pid}").read_text()
    assert launcher or result.err == ""
    assert log.startswith(f"\n{'=' * 65}\n=={pid}==ERROR: LeakSanitizer: detected memory leaks\n\n")
    assert re.findall(r"^(\w+) leak of (\d+) byte\(s\) in 1 object\(s\) allocated from:$", log, re.M) == [
        ("Direct", "16"), ("Indirect", "48"), ("Indirect", "48")]
    assert re.search(rf"^    #1 0x[0-9a-f]+ in link_new /.*/kinds\.c:{ALLOCATION}$", log, re.M)
    assert "\nDEDUP_TOKEN: calloc--link_new--tree--main--" in log
    assert "template\n      1       2000 add_leaf\n" in log
    assert log.endswith("SUMMARY: LeakSanitizer: 112 byte(s) leaked in 3 allocation(s).\n")


def test_leaksanitizers_options_shape_its_log(work, kinds):
    options = "log_path=stderr:malloc_context_size=2:max_leaks=1:print_summary=0:strip_path_prefix=/programs/"
    log = work.preload(kinds, "tree", "ring", env={"LSAN_OPTIONS": options}).err
    assert re.findall(r"#\d+ \S+ in (.*)", log)[1:] == [f"link_new gate/kinds.c:{ALLOCATION}"]
    assert log.endswith("DEDUP_TOKEN: calloc--link_new\nOmitting 1 more leak(s).\n")
