"""Each kind moves across the line on its own, and every output tells the verdict of the status."""
import json
import re
import shutil
import subprocess

import pytest


@pytest.mark.parametrize("words, status", [(["./absent"], 127), (["/"], 126), (["--baseline=absent", "true"], 125)])
def test_an_earlier_pass_does_not_outlive_a_gate_that_cannot_start(work, words, status):
    names = [f"r.{extension}" for extension in ("json", "html", "txt", "xml", "sarif", "dot", "prom", "pb.gz", "bilge")]
    for name in names:
        (work / name).write_text("an earlier pass")
    assert work.bilge("gate", *(f"--output={name}" for name in names), *words).status == status
    assert not any(b"an earlier pass" in (work / name).read_bytes() for name in names)
    assert json.loads((work / "r.json").read_text())["verdict"]["status"] == status
    assert json.loads((work / "r.sarif").read_text())["runs"][0]["invocations"][0]["exitCode"] == status
    assert "<title>Gate failed" in re.sub("<title>. ", "<title>", (work / "r.html").read_text())
    assert "gate failed" in (work / "r.txt").read_text() and "<error " in (work / "r.xml").read_text()
    assert work.bilge("report", "--verdict", "r.bilge").status == status


def test_nor_does_it_outlive_a_verdict_on_records_that_cannot_be_read(work):
    for name in "r.txt", "r.bilge":
        (work / name).write_text("earlier")
    assert work.bilge("report", "--verdict", "--output=r.txt", "--output=r.bilge", "r.bilge").status == 125
    assert "gate failed" in (work / "r.txt").read_text() and (work / "r.bilge").read_text() == "earlier"


def test_the_hint_and_the_page_quote_the_command(work, kinds):
    words = ["sh", "-c", f"{kinds} tree", "it's \\ \udcff\n"]
    result = work.bilge("gate", "--output=r.html", *words)
    quoted = result.err.partition("bilge trace -- ")[2]
    assert quoted.endswith(" tree' $'it\\'s \\\\ \\xff\\x0a'\n") and "sh -c '" in (work / "r.html").read_text()
    assert subprocess.check_output(["bash", "-c", f"printf %s {quoted}"]).endswith(b"it's \\ \xff\n")


@pytest.mark.parametrize("script, status", [
    ("{kinds}; sort /dev/null", 0), ("{kinds} give_up; true", 0), ("{kinds} tree", 23), ("{kinds} twice; true", 23),
    ("{kinds}; exit 3", 3), ("{kinds}; exit 23", 23), ("true", 125), ("{kinds}; rmdir out", 125)])
def test_every_output_agrees_with_the_status(work, kinds, script, status):
    (work / "out").mkdir()
    outputs = [f"--output={name}" for name in ("r.json", "r.xml", "r.sarif", "r.html", "r.txt", "out/r.dot")]
    result = work.bilge("gate", *outputs, "sh", "-c", script.format(kinds=kinds), env={"GITHUB_ACTIONS": "true"})
    report = json.loads((work / "r.json").read_text())
    run, = json.loads((work / "r.sarif").read_text())["runs"]
    errors = [each for each in run["results"] if each["level"] == "error"]
    assert result.status == report["verdict"]["status"] == run["invocations"][0]["exitCode"] == status
    failed = {"json": report["verdict"]["reasons"],
              "junit": re.search("<(failure|error) ", (work / "r.xml").read_text()),
              "sarif": errors or not run["invocations"][0]["executionSuccessful"],
              "html": "gate failed" in (work / "r.html").read_text(),
              "text": "gate failed" in (work / "r.txt").read_text(),
              "github": "::error" in result.err or "exit" in script}
    assert {name: bool(value) for name, value in failed.items()} == dict.fromkeys(failed, status != 0)
    assert [each["fails"] for each in report["findings"]].count(True) == ("tree" in script)


@pytest.mark.parametrize("steps, option, statuses", [
    ("tree", "--allow=leaks", [23, 0]), ("stream", "--allow=streams", [23, 0]), ("twice", "--allow=bad-frees", [23, 0]),
    ("tree stream", "--allow=streams", [23, 23]), ("give_up", "--fail-on=cut-short", [0, 23]),
    ("; perl -e 1", "--fail-on=system,killed", [0, 23]), ("", "--fail-on=leak", [0, 125])])
def test_a_kind_moves_across_the_line(work, kinds, steps, option, statuses):
    command = ["sh", "-c", f"{kinds} {steps}; true"]
    assert [work.bilge("gate", *flags, *command).status for flags in (["--output=r.bilge"], [option])] == statuses
    assert work.bilge("report", option, "r.bilge").status == statuses[1]


def test_possible_leaks_can_fail(work):
    program = work.build("report/assorted.c")
    assert [work.bilge("gate", *flags, program, "possible").status for flags in ([], ["--fail-on=possible"])] == [0, 23]


@pytest.mark.parametrize("level", ["-O1", "-O2"])
def test_only_what_a_failing_exit_cuts_short_is_excused(work, level):
    program = work.build("gate/exits.c", level)
    for step, failing in {"work": [], "deep": [], "thread": [], "parse": [50], "both": [50]}.items():
        assert work.report("gate", "sh", "-c", f"! {program} {step}").status == (23 if failing else 0)
        findings = json.loads((work / "report.json").read_text())["findings"]
        assert [each["retained"]["bytes"] for each in findings if each["fails"]] == failing
        assert step not in ("deep", "thread") or "cut short" in findings[0]["reason"]


def test_a_pass_counts_the_systems_leaks_in_one_line(work, kinds):
    result = work.bilge("gate", "sh", "-c", f"{kinds}; sort /dev/null; expr 1; perl -e 1; tail /dev/null")
    outcome, counted, verdict = result.err.splitlines()
    assert "no leaks in your code" in outcome and "in system modules" in counted and verdict == "bilge: gate passed"


def test_an_unchecked_program_is_never_summed_up_as_no_leaks(work, kinds):
    result = work.bilge("gate", "sh", "-c", f"{kinds}; {work.build('launch/leak.c', '-static')} 8")
    assert result.status == 125 and "not all of your code was checked" in result.err and "no leaks" not in result.err


def test_what_is_probably_lost_is_shown_counted_and_can_be_adopted(work, kinds):
    if work.execute(kinds, "doubt").status != 0:
        pytest.skip("the kernel has no AIO")
    text = work.bilge("run", kinds, "doubt", "tree").err
    assert "2,016 bytes in 2 blocks probably lost" in text and "add_leaf" in text and "no leaks" not in text
    work.bilge("run", "--output=r.prom", kinds, "doubt", "tree")
    assert re.findall(r"^bilge_(?:probably_)?lost_bytes\S* (\d+)", (work / "r.prom").read_text(), re.M) == ["2016"] * 2
    assert work.bilge("gate", "--baseline=known", "--update-baseline", kinds, "doubt", "tree").status == 0
    for step, status in ("tree", 0), ("ring", 125):
        assert work.bilge("gate", "--baseline=known", kinds, "doubt", step).status == status


def test_a_project_under_usr_src_is_the_users(work, kinds):
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("there are no mount namespaces")
    shutil.copy(kinds, work / "tool")
    script = f"mount -t tmpfs app /usr/src && cp tool /usr/src && {work.build_folder}/bilge gate /usr/src/tool tree"
    assert work.execute("unshare", "-rm", "sh", "-c", script).status == 23


def test_a_leak_from_generated_code_is_not_the_systems(work):
    """The code calls its second argument with no frame pointer, so the stack ends there."""
    (work / "jit.c").write_text(
        '#include "case.h"\n'
        "static const char code[] = { 0x55, 0x31, 0xed, 0xff, 0xd6, 0x5d, 0xc3 };\n"
        "int main(void) { void *page = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
        "    memcpy(page, code, sizeof code);\n"
        "    ((void (*)(size_t, void *))page)(99, dlsym(RTLD_DEFAULT, \"malloc\")); return done(); }")
    result = work.bilge("gate", work.build(work / "jit.c"))
    assert result.status == 23 and "some of its code is unknown" in result.err
