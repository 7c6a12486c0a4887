"""The site is the line that dropped the block, and not a constructor's."""
import json
import subprocess

import pytest


def finding(work, *words):
    assert work.report("gate", *words).status == 23
    only, = json.loads((work / "report.json").read_text())["findings"]
    return only


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -DCONSTRUCTOR=inline"])
def test_the_site_is_past_constructors_and_standard_libraries(work, flags):
    program = work.build("gate/sites.c", *flags.split())
    for way in "sign", "parse", "boxed":
        assert finding(work, program, way)["site"]["function"] == way


def test_constructors_are_found_without_debug_information_or_symbols(work):
    program = work.build("gate/sites.c", "-g0")
    site = finding(work, program, "sign")["site"]
    assert site["function"] == "sign"
    subprocess.run(["strip", program], check=True)
    assert finding(work, program, "sign")["site"] == site | {"function": None}
    assert finding(work, f"--wrapper=sites+{site['offset']:#x}", program, "sign")["site"]["offset"] != site["offset"]


def test_a_wrapper_can_be_named_even_for_a_saved_record(work):
    program = work.build("gate/sites.c")
    assert finding(work, "--wrapper=si?n", "--output=r.bilge", program, "sign")["site"]["function"] == "main"
    program.unlink()
    assert "> sign" in work.bilge("report", "r.bilge").err
    assert "> main" in work.bilge("report", "--wrapper=sign", "r.bilge").err


def test_a_gobject_that_points_only_to_itself_is_no_cycle(work):
    (work / "object.c").write_text(
        '#include "case.h"\n#include <gio/gio.h>\n'
        "NOINLINE void forget(void) { USE(g_cancellable_new()); }\nint main(void) { forget(); return done(); }")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "gio-2.0"], text=True).split()
    lost = finding(work, work.build(work / "object.c", *flags))
    assert (lost["kind"], lost["site"]["function"]) == ("direct", "forget") and "cycle" not in lost["title"]
