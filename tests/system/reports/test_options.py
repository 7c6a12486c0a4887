"""The command line: usage errors, help, and BILGE_OPTIONS."""
import re

import pytest

from support import SOURCE


def commands(work):
    return re.findall(r"^  (\w+) ", work.bilge("--help").out, re.M)


@pytest.mark.parametrize("words, message", [
    ("run --treshold=2M", "did you mean 'threshold'"),
    ("run --supp=x", "did you mean 'suppressions'"),
    ("run -system", "did you mean '--system'"),
    ("collect --threshold=lots", "'threshold' needs a size"),
    ("collect --threshold=0", "'threshold' needs a size"),
    ("collect --threshold=99999999999999999999", "'threshold' needs a size"),
    ("run --output", "'output' needs a value"),
    ("run --dry-run", "it is for `bilge collect`"),
    ("run --token=x", "has no option 'token'"),
    ("run --output=report.doc", "report.doc"),
    ("run --output=missing/report.json", "missing"),
    ("gate --suppressions=missing.supp", "missing.supp"),
    ("colect", "did you mean 'collect'"),
    ("./program", "bilge run -- ./program"),
    ("run" + " --only=x" * 65, "at most 64"),
])
def test_bad_usage_is_named_before_the_program_starts(work, words, message):
    result = work.bilge(*words.split(), "--", "touch", "started")
    assert (result.status, result.out) == (125, "")
    assert message in result.err
    assert not (work / "started").exists()


def test_a_missing_command_or_program_is_bad_usage(work):
    assert [work.bilge(*words).status for words in ([], ["run"], ["gate", "--"])] == [125] * 3


@pytest.mark.parametrize("text, message", [
    ("colect=1", "did you mean 'collect'"),
    ("output='open", "never closed"),
    ("output=missing/report.json", "missing"),
    ("only=" + "x" * 40000, "limit"),
], ids=["name", "quote", "file", "long"])
def test_a_bad_variable_is_refused_with_and_without_the_launcher(work, text, message):
    env = {"BILGE_OPTIONS": text}
    for result in work.bilge("run", "echo", "ran", env=env), work.preload("echo", "ran", env=env):
        assert (result.status, result.out) == (125, "")
        assert message in result.err


def test_options_end_at_the_first_other_word(work):
    result = work.bilge("run", "--output", "apart.json", "echo", "--system", "--")
    assert (result.status, result.out) == (0, "--system --\n")
    assert (work / "apart.json").exists()


def test_the_command_line_adds_to_the_variable(work, leak):
    work.report("run", leak, 8, env={"BILGE_OPTIONS": "output='a:b''s 100%%.txt'"})
    assert "lose" in (work / "a:b's 100%.txt").read_text()


def test_each_help_fits_a_screen_and_has_an_example(work):
    assert {"run", "gate", "collect"} <= set(commands(work))
    for command in commands(work):
        lines = work.bilge(command, "--help").out.splitlines()
        assert len(lines) <= 24 and max(map(len, lines)) <= 80, command
        assert lines[-1].startswith(f"Example: bilge {command} ")
        assert work.bilge("help", command).out.splitlines() == lines


def test_the_manual_has_every_option(work):
    shown = {option for command in commands(work)
             for option in re.findall(r"^  (--\S+)", work.bilge(command, "--help").out, re.M)}
    documented = set(re.findall(r"^\| `(--[^`]+)`", (SOURCE / "docs/options.md").read_text(), re.M))
    assert shown == documented
