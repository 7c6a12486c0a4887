"""Threads mutate a graph while collections run back to back. BILGE_STRESS_SECONDS makes it longer."""
import os

import pytest

SECONDS = int(os.environ.get("BILGE_STRESS_SECONDS", "3"))


@pytest.mark.parametrize("seed", [1, 2], ids=["snapshot", "in-place"])
@pytest.mark.parametrize("checking", [False, True], ids=["released", "checking"])
def test_nothing_reachable_is_freed_and_every_loss_is_found(work, seed, checking):
    work = work.checking if checking else work
    result = work.report("collect", "--discard", "--threshold=64K", "--", work.build("core/stress.c"), seed, SECONDS,
                         timeout=SECONDS + 120)
    assert result.status == 0, result.out
    blocks, size, verdict = result.out.split()
    assert verdict == "ok"
    assert result.lost == (int(blocks), int(size))
    assert result.reclaimed > 0
    assert result.process["notes"] == []


def test_spilling_counts_every_loss_once(work):
    result = work.checking.report("collect", "--threshold=512K", "--", work.build("core/stress.c"), 3, SECONDS,
                                  timeout=SECONDS + 120)
    blocks, size, verdict = result.out.split()
    assert (verdict, result.lost, result.process["notes"]) == ("ok", (int(blocks), int(size)), [])


def test_no_byte_behind_a_hidden_pointer_is_ever_wrong(work):
    """In short runs, since a chunk whose pages the program has advised is never spilled again."""
    program = work.build("core/hidden_stress.c")
    for seed, start in enumerate(range(0, SECONDS, 10)):
        result = (work if seed % 2 else work.checking).report(
            "collect", "--threshold=1M", *["--max-heap=32M"] * (seed % 3 < 2), "--", program, seed,
            min(10, SECONDS - start))
        assert (result.status, result.out) == (0, "ok\n"), (seed, result.err)
        assert result.reclaimed > 0
