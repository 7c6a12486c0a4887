"""The recipes of docs/ci.md, run on a small project under each build system."""
import re
import shlex
import shutil
import subprocess

from support import BUILD, ENVIRONMENT, PROGRAMS, SOURCE

PATH = {"PATH": f"{BUILD}:{ENVIRONMENT['PATH']}"}
PLANTED = {"PLANT_LEAK": "1"}


def recipes(heading):
    """The commands of each code block under a heading."""
    section = re.split(r"^##+ ", (SOURCE / "docs/ci.md").read_text().split(f"## {heading}\n")[1], flags=re.M)[0]
    return [re.search(r"(?:run|script): (.*)", block)[1] if language == "yaml" else block
            for language, block in re.findall(r"```(sh|yaml)\n(.*?)```", section, re.S)]


def shell(work, script, env=None):
    return work.execute("sh", "-ec", script, env=PATH | (env or {}), stderr=subprocess.STDOUT)


def build_project(work, script):
    shutil.copytree(PROGRAMS / "gate/project", work.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    result = shell(work, f"chmod u+w . && {script}", {"CFLAGS": "-O2 -g"})
    assert result.status == 0, result.out


def check_recipe(work, recipe, skipped, log=None):
    clean = shell(work, recipe)
    assert clean.status == 0 and re.search(skipped, clean.out), clean.out
    leaky = shell(work, recipe, PLANTED)
    assert leaky.status != 0 and re.search(skipped, leaky.out), leaky.out
    assert re.search(r"widget_paint.*widget\.c:10", (work / log).read_text() if log else leaky.out)
    return leaky


def test_automake_with_libtool(work):
    build_project(work, "autoreconf -i && ./configure -q && make")
    assert check_recipe(work, recipes("make")[0], "SKIP: skips").status == 23
    assert "FAIL: paints" in check_recipe(work, recipes("Automake")[0], "SKIP: skips", "paints.log").out


def test_cmake(work):
    build_project(work, "cmake . && make")
    assert check_recipe(work, recipes("CTest")[0], r"skips \.+\*+Skipped").status == 23
    [memcheck] = recipes("CTest's memcheck step")
    leaky = check_recipe(work, memcheck, r"skips \.+\*+Skipped", "Testing/Temporary/MemoryChecker.1.log")
    assert "Memory Leak - 1" in leaky.out
    with_defaults = shell(work, "cmake . -DMEMORYCHECK_COMMAND_OPTIONS= && ctest -T memcheck", PLANTED)
    assert with_defaults.status == 0 and "Memory Leak - 1" in with_defaults.out


def test_meson(work):
    build_project(work, "meson setup out && ninja -C out")
    leaky = check_recipe(work, "cd out && " + recipes("Meson")[0], r"skips +SKIP")
    assert re.search(r"paints +FAIL.*exit status 23", leaky.out)


def make_check(work, *command):
    (work / "Makefile").write_text(f"check:\n\t{shlex.join(map(str, command))}\n")


def test_github_actions(work, kinds):
    make_check(work, "sh", "-c", f"{kinds} tree; {kinds} twice; true")
    (work / "leaks.baseline").touch()
    (work / "summary").write_text("earlier\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(SOURCE), "GITHUB_STEP_SUMMARY": str(work / "summary")}
    result = work.execute("sh", "-c", recipes("GitHub Actions")[0], env=PATH | env)
    assert result.status == 23 and "::" not in result.out and (work / "leaks.sarif").exists()
    assert re.findall(r"^::error file=([^,]*),line=\d+,title=(.*?)::", result.err, re.M) == [
        ("tests/programs/gate/kinds.c", "Leak"), ("tests/programs/gate/kinds.c", "Bad free")]
    summary = (work / "summary").read_text()
    assert summary.startswith("earlier\n") and "2,016 bytes in 2 blocks lost" in summary

    make_check(work, kinds)
    result = work.execute("sh", "-c", recipes("GitHub Actions")[0], env=PATH | env)
    assert (result.status, "::" in result.err, (work / "summary").read_text()) == (0, False, summary)


def test_names_stay_text_in_github_actions(work):
    source = work / "a,b:100%.c"
    shutil.copy(PROGRAMS / "gate/legacy.c", source)
    program = work.build(source, name="x`<b>\n::stop-commands::y")
    result = work.bilge("gate", program, env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary"})
    commands = [line for line in result.err.splitlines() if line.lstrip().startswith("::")]
    assert commands and all(line.startswith("::error file=a%2Cb%3A100%25.c,line=") for line in commands)
    assert "<b>" not in re.sub(r"`[^`\n]*`", "", (work / "summary").read_text())


def test_gitlab(work, kinds):
    make_check(work, kinds, "tree")
    assert shell(work, recipes("GitLab")[0]).status == 23
    assert "<failure" in (work / "leaks.xml").read_text()


def test_shards_are_merged_into_one_verdict(work, kinds):
    shard, merge = recipes("Sharded jobs")
    for number, step, verdict in (1, "pid", 0), (2, "tree", 23), (3, "ring", 23):
        make_check(work, kinds, step)
        assert shell(work, shard, {"SHARD": str(number)}).status == 0
        assert shell(work, merge).status == verdict
    assert shell(work, merge.strip().replace("--verdict", "--verdict --baseline=known --update-baseline")).status == 0
    assert shell(work, "bilge report --verdict --baseline=known shard-*.bilge").status == 0
    (work / "rules").write_text("leak:^tree$\nleak:^ring$\n")
    assert shell(work, "bilge report --verdict --suppressions=rules shard-*.bilge").status == 0


def test_the_life_of_a_baseline(work, kinds):
    adopt, check, prune = recipes("Baselines")[0].splitlines()
    make_check(work, kinds, "tree", "ring")
    assert [shell(work, step).status for step in (check, adopt, check)] == [125, 0, 0]
    make_check(work, kinds, "tree")
    assert shell(work, prune).status == 0
    make_check(work, kinds, "tree", "ring")
    assert shell(work, check).status == 23


def test_in_place_of_valgrind(work, kinds):
    (work / "test").write_text(f"#!/bin/sh\nexec {kinds} tree\n")
    (work / "test").chmod(0o755)
    assert shell(work, recipes("In place of Valgrind")[0]).status == 1
    [log] = work.folder.glob("leaks.*")
    assert "definitely lost in loss record" in log.read_text()
