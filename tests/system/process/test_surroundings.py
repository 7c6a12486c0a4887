"""Programs that limit or isolate themselves."""
import json

import pytest

from support import BILGE, LIBRARY
from support.scenarios import DECOY, ENOUGH_RECLAIMED, check, collect, names, program_fixture, remarks

program = program_fixture("surroundings.c")


@pytest.mark.parametrize("name", names("surroundings.c", but=("unchecked_", "idle_")))
def test_bilge_still_works(work, program, name):
    assert check(work, program, name).lost == DECOY
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name, cause", [("unchecked_chroot_then_close_all", "/proc"),
                                         ("unchecked_proc_mounted_over", "/proc"),
                                         ("unchecked_no_pending_signals", "ulimit -i")])
def test_says_why_it_cannot_check(work, program, name, cause):
    result = collect(work, program, name)
    assert not result.process["checked"] and cause in result.process["cause"]


def test_says_why_it_reclaims_nothing(work, program):
    result = collect(work, program, "idle_with_three_descriptors")
    assert result.reclaimed == 0 and "descriptors" in remarks(result)


@pytest.mark.parametrize("order", ["{bilge}:{other}", "{other}:{bilge}"])
def test_another_preload_sees_only_the_program(work, program, order):
    other = work.build("scenarios/wrapper.c", "-shared", "-fPIC")
    options = {"env": {"LD_PRELOAD": order.format(bilge=LIBRARY, other=other)}}
    for extra, words in ("", []), (":collect=1:threshold=1M", ["waste"]):
        options["env"]["BILGE_OPTIONS"] = f"output=report{len(words)}.json{extra}"
        result = work.execute(program, "resting_thread", *words, **options)
        assert (result.status, result.out) == (0, "open /dev/null\nok\n")
    checked, collected = (json.loads((work / f"report{i}.json").read_text())["processes"][0] for i in (0, 1))
    assert checked["lost"] == {"blocks": 1, "bytes": 777}
    assert collected["collector"]["reclaimed_bytes"] >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("own_proc", [[], ["--mount-proc"]])
@pytest.mark.parametrize("inside", [True, False])
def test_first_process_of_a_namespace(work, program, own_proc, inside):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", *own_proc]
    if work.execute(*unshare, "true").status != 0:
        pytest.skip("no user namespaces here")
    bilge = [BILGE, "collect", "--threshold=1M", "--output=report.json"]
    result = work.execute(*(unshare + bilge + ["--exec"] if inside else bilge + unshare), program, "resting_thread",
                          "waste")
    assert (result.status, result.out) == (0, "ok\n"), result.err
    last = json.loads((work / "report.json").read_text())["processes"][-1]
    assert last["collector"]["reclaimed_bytes"] >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("limit, checked", [("-d 4096", False), ("-d 24576", True), ("-v 16384", False),
                                            ("-v 32768", True), ("-s unlimited", True)])
def test_inherited_limits(work, program, limit, checked):
    result = check(work, "sh", "-c", f'ulimit {limit} && exec "$0" not_dumpable', program)
    assert result.lost == DECOY if checked else "ulimit" in result.process["cause"]


@pytest.mark.parametrize("limit", ["-d 5000", "-d 8000", "-d 12000", "-v 12000", "-v 16000", "-v 24000"])
def test_the_bare_preload_leaves_malloc_alone_under_a_small_limit(work, program, limit):
    result = work.execute("sh", "-c", f'ulimit {limit} && LD_PRELOAD="$1" exec "$0" libc_allocator', program, LIBRARY)
    assert (result.status, result.out) == (0, "ok\n") and "ulimit" in result.err
