"""A block is kept wherever its only pointer lies, and nothing is freed while roots are unknown."""
import pytest

from support.scenarios import DECOY, ENOUGH_RECLAIMED, check, collect, names, program_fixture, remarks

program = program_fixture("roots.c")
KNOWN = names("roots.c", but=("doubt_", "inexact_"))
DOUBTS = {"doubt_fixed_mapping": "keeps for itself", "doubt_io_uring": "io_uring", "doubt_kernel_aio": "AIO",
          "doubt_pending_error": "without disturbing", "doubt_blocked_splice": "without disturbing"}


@pytest.mark.parametrize("name", KNOWN)
def test_block_is_neither_reported_nor_reclaimed(work, program, name):
    assert check(work, program, name).lost == DECOY
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED


@pytest.mark.parametrize("name", names("roots.c", "doubt_"))
def test_nothing_is_lost_while_roots_are_unknown(work, program, name):
    assert check(work, program, name).lost == (0, 0)
    result = collect(work, program, name)
    assert result.reclaimed == 0
    assert DOUBTS[name] in remarks(result)


def test_frames_below_a_coroutine_are_kept(work, program):
    name = "inexact_coroutine_in_local_array"
    assert check(work, program, name).lost in (DECOY, (0, 0))
    assert collect(work, program, name).reclaimed >= ENOUGH_RECLAIMED
