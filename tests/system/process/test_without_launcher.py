"""The bare preload and --exec, and what LeakSanitizer's users set."""
import json
import shutil
import signal

import pytest

from support import BILGE, LIBRARY


def lost_bytes(path):
    return json.loads(path.read_text())["processes"][0]["lost"]["bytes"]


def test_a_clean_process_is_silent_and_a_leak_has_symbols(work, leak):
    assert work.preload(leak, 0).err == ""
    result = work.preload(leak, 40, 3)
    assert (result.status, result.out) == (3, "ok\n") and "leak.c" in result.err


@pytest.mark.parametrize("start", ['exec "$0" run --exec', 'SYSTEMD_EXEC_PID=$$ exec "$0" collect'])
def test_the_program_can_keep_the_launchers_pid(work, leak, start):
    result = work.execute("sh", "-c", f"echo $$; {start} --output=r.json sh -c 'echo $$; exec {leak} 0'", BILGE)
    outer, inner, _ = result.out.split()
    assert outer == inner and lost_bytes(work / "r.json") == 0


def test_no_report_replaces_another(work, leak):
    (work / "elsewhere").mkdir()
    for first in 1, 3:
        work.preload("sh", "-c", f"cd elsewhere; {leak} {first}; {leak} 0; exec env -i {leak} {first + 1}",
                     env={"BILGE_OPTIONS": "output=r.json"})
    assert lost_bytes(work / "r.json") == 2
    assert sorted(map(lost_bytes, work.folder.glob("r.*.json"))) == [1, 3, 4]
    assert not list((work / "elsewhere").iterdir())


@pytest.mark.parametrize("closing", ["2>&-", "<&- 2>&-"])
def test_closed_descriptors_do_not_stop_a_report(work, leak, closing):
    work.execute("sh", "-c", f"LD_PRELOAD={LIBRARY} BILGE_OPTIONS=output=r.json {leak} 40 {closing}")
    assert lost_bytes(work / "r.json") == 40


def test_an_output_that_has_become_unwritable_gives_way_to_text(work, leak):
    (work / "out").mkdir()
    result = work.preload("sh", "-c", f"rmdir out; exec {leak} 40", env={"BILGE_OPTIONS": "output=out/r.json"})
    assert result.status == 0 and "cannot write" in result.err and "leak.c" in result.err


@pytest.mark.parametrize("flags", [[], ["--exec"]])
@pytest.mark.parametrize("rule, reclaims", [("churn_megabyte", False), ("something_else", True)])
def test_rules_are_asked_about_before_reclaiming_and_no_child_is_seen(work, flags, rule, reclaims):
    (work / "rules").write_text(f"leak:{rule}\n")
    result = work.report("collect", *flags, "--threshold=2M", "--suppressions=rules", work.build("launch/childless.c"))
    assert (result.out, result.reclaimed > 0) == ("ok\n", reclaims)


def test_without_the_command_it_prints_modules_and_offsets(work, leak):
    result = work.preload(leak, 40, env={"LD_PRELOAD": str(shutil.copy(LIBRARY, work.folder))})
    assert result.status == 0 and "40 bytes in 1 block lost" in result.err and f"{leak}+0x" in result.err


@pytest.mark.parametrize("options, status, reported", [
    ("exitcode=9", 9, True),
    ("verbosity=1,abort_on_error=true", -signal.SIGABRT, True),
    ("exitcode=9 detect_leaks=0", 0, False),
    ("exitcode=9:suppressions='my rules'", 0, False),
])
def test_lsan_options(work, leak, options, status, reported):
    (work / "my rules").write_text("leak:lose\n")
    env = {"LSAN_OPTIONS": options}
    for result in work.preload(leak, 40, env=env), work.bilge("run", leak, 40, env=env):
        assert (result.status, "leak.c" in result.err) == (status, reported)
    assert work.preload(leak, 0, env=env).status == 0
    assert work.bilge("gate", leak, 40, env=env).status == (0 if "rules" in options else 23)


def test_a_bad_lsan_value_is_an_error_except_to_the_gate(work, leak):
    env = {"LSAN_OPTIONS": "detect_leaks=maybe"}
    for result in work.preload(leak, 0, env=env), work.bilge("run", leak, 0, env=env):
        assert result.status == 125 and "detect_leaks" in result.err
    assert work.bilge("gate", leak, 0, env=env).status == 0


def test_a_descendant_has_its_own_lsan_suppressions(work, leak):
    (work / "sub").mkdir()
    (work / "sub/rules").write_text("leak:lose\n")
    result = work.report("run", "sh", "-c", f"cd sub; LSAN_OPTIONS=suppressions=rules {leak} 8; {leak} 16; true")
    assert [p["lost"]["bytes"] for p in result.processes[1:]] == [0, 16]


def test_lsan_hooks(work):
    def build(definition):
        return work.build("launch/hooks.c", "-rdynamic", definition)

    program = build('-DOPTIONS="exitcode=9"')
    assert work.preload(program).status == 9
    assert work.preload(program, env={"LSAN_OPTIONS": "exitcode=10"}).status == 10
    for definition in '-DRULES="leak:lose\\n"', "-DTURNED_OFF":
        assert work.preload(build(definition)).err == ""
    assert work.bilge("gate", build('-DRULES="leak:lose"')).status == 0


@pytest.mark.parametrize("launched", [False, True])
@pytest.mark.parametrize("option, status", [("abort_on_error=1", 134), ("exitcode=9", 9)])
def test_lsan_options_spare_the_systems_programs(work, leak, launched, option, status):
    assert work.report("run", "perl", "-e", "1").lost > (0, 0)
    words = ["sh", "-c", f"perl -e 1 && expr 1 + 1 && {leak} 8; echo $?"]
    env = {"LSAN_OPTIONS": f"{option}:log_path=log:log_exe_name=1"}
    out = (work.bilge("run", *words, env=env) if launched else work.preload(*words, env=env)).out
    assert out == f"2\nok\n{status}\n"
    assert [log.name.split(".")[1] for log in work.folder.glob("log.*")] == ["leak"]
