"""The manual pages and the completion."""
import re

import pytest

from support import BUILD, SOURCE


def page(work, name):
    result = work.execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", BUILD / "man" / name)
    assert (result.status, result.err) == (0, "") and "@" not in result.out
    return result.out


def test_the_page_has_every_command_and_option(work):
    text = page(work, "bilge.1")
    for command in re.findall(r"^  (\w+) ", work.bilge("--help").out, re.M):
        usage = work.bilge(command, "--help").out
        assert usage.splitlines()[-1].removeprefix("Example: ") in text
        for option, meaning in re.findall(r"^  (--\S+) +(.*)", usage, re.M):
            assert re.search(rf"{option}\s+{re.escape(meaning)}\s+\([a-z, ]*{command}", text), option


def test_the_stand_in_s_page_has_its_help(work):
    text = page(work, "bilge-valgrind.1")
    assert all(line in text for line in work.execute(BUILD / "bilge-valgrind", "--help").out.splitlines())


def test_the_library_s_page_describes_every_call(work):
    calls = set(re.findall(r"^BILGE_INLINE .*?(bilge_\w+)\(", (SOURCE / "include/bilge.h").read_text(), re.M))
    assert set(re.findall(r"(bilge_\w+)\(.*\);\n +\S", page(work, "bilge.3"))) == calls - {"bilge_library"}


@pytest.mark.parametrize("line, offered", [
    ("c", "collect"),
    ("help ga", "gate"),
    ("collect --dr", "--dry-run"),
    ("run --dr", ""),
    ("run --system --thr", "--threshold= nospace"),
    ("gate --gen-suppressions = v", "valgrind"),
    ("gate --output = ", "default"),
    ("gate --debug-dir ", "dirnames"),
    ("run --output = a.txt sha256s", "sha256sum"),
    ("run -- sha256s", "sha256sum"),
    ("run ls --sy", "default"),
    ("report a", "default"),
])
def test_completion(work, line, offered):
    script = """compopt() { asked=$2; }; source "$0"; COMP_WORDS=(bilge "$@") COMP_CWORD=$#
                _bilge bilge "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}" $asked"""
    result = work.execute("bash", "-c", script, BUILD / "man/bilge", *line.split(" "))
    assert (set(result.out.split()), result.err) == (set(offered.split()), "")
