"""Threads mutate a graph while collections run back to back. BILGE_STRESS_SECONDS makes it longer."""
import os

import pytest

SECONDS = int(os.environ.get("BILGE_STRESS_SECONDS", "3"))


@pytest.mark.parametrize("seed", [1, 2], ids=["snapshot", "in-place"])
@pytest.mark.parametrize("checking", [False, True], ids=["released", "checking"])
def test_nothing_reachable_is_freed_and_every_loss_is_found(work, seed, checking):
    work = work.checking if checking else work
    result = work.report("collect", "--threshold=64K", "--", work.build("core/stress.c"), seed, SECONDS,
                         timeout=SECONDS + 120)
    assert result.status == 0, result.out
    blocks, size, verdict = result.out.split()
    assert verdict == "ok"
    assert result.lost == (int(blocks), int(size))
    assert result.reclaimed > 0
    assert result.process["notes"] == []
