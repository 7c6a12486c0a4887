"""The guard on discarding, on programs that hide pointers."""
import pytest

from support import Workspace, functions_in


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("hidden")).build("core/hidden.c", "-fno-optimize-sibling-calls")


def collect(work, *words):
    result = work.report("collect", "--discard", "--threshold=1M", *words)
    assert (result.out, result.status) == ("ok\n", 0)
    return result


def reclaimed_from(result, function):
    leaks = [leak for leak in result.process["leaks"] if function in functions_in(leak["stack"])]
    assert leaks
    return sum(leak["reclaimed"]["bytes"] for leak in leaks if "reclaimed" in leak)


def noted_sites(result, kind):
    return {functions_in(note["stack"])[0] for note in result.process["notes"] if note["kind"] == kind}


@pytest.mark.parametrize("scene", ["xor", "offsets", "text"])
def test_using_a_lost_block_protects_its_site_and_no_other(work, hidden, scene):
    result = collect(work, hidden, scene)
    assert noted_sites(result, "hidden-pointers") == {"item_new"}
    assert reclaimed_from(result, "item_new") == 0
    assert reclaimed_from(result, "churn_megabyte") > 8 << 20


def test_a_table_that_is_only_read_survives_with_all_that_it_points_to(work, hidden):
    assert reclaimed_from(collect(work, hidden, "table"), "shared_site") > 8 << 20


def test_only_sites_that_keep_losing_much_are_reclaimed_from(work, hidden):
    result = collect(work, hidden, "minor")
    assert reclaimed_from(result, "lose_once") == reclaimed_from(result, "lose_a_little") == 0
    assert reclaimed_from(result, "lose_an_owner") > 0


def test_a_suppressed_site_is_never_reclaimed_from(work, hidden):
    (work / "rules").write_text("leak:item_new\n")
    assert collect(work, "--suppressions=rules", hidden, "late-free").reclaimed > 8 << 20


def test_a_dry_run_frees_nothing_and_says_what_would_have_broken(work, hidden):
    result = collect(work, "--dry-run", hidden, "late-free")
    assert noted_sites(result, "would-break") == {"item_new"}
    assert reclaimed_from(result, "churn_megabyte") == 0


def test_a_system_program_under_the_command_is_only_checked(work, hidden):
    result = collect(work, f"--skip={hidden}", "sh", "-c", f"{hidden} minor; true")
    [child] = [process for process in result.processes if process["command"][0] == str(hidden)]
    assert child["collector"]["reclaimed_bytes"] == 0
    assert "not-covered" in {note["kind"] for note in child["notes"]}
