"""Starts programs that wait to be inspected, and reads what is said of them."""
import os
import signal
import subprocess
from contextlib import suppress

import pytest

from support import BILGE, LIBRARY, Workspace


@pytest.fixture(scope="session")
def subjects(tmp_path_factory):
    """A folder with the programs of tests/programs/inspect."""
    work = Workspace(tmp_path_factory.mktemp("inspect"))
    for name in ("service", "shapes", "blocked"):
        work.build(f"inspect/{name}.c", "-fno-optimize-sibling-calls")
    return work.folder


class Running:
    """A program that prints its pid, and perhaps an address, whenever it is ready."""

    def __init__(self, child):
        self.child = child
        self.pid, self.address = self.next_line()

    def next_line(self):
        pid, *rest = self.child.stdout.readline().split()
        return int(pid), rest and rest[0]

    def advance(self):
        self.child.stdin.write("\n")
        self.child.stdin.flush()
        return self.next_line()

    def finish(self):
        self.child.stdin.close()
        return self.child.wait(60)


@pytest.fixture
def start(work):
    """start(WAY, PROGRAM...), where the way is "preload" or a bilge command with its options."""
    children = []

    def begin(way, *command, prefix=(), env=None, **options):
        words = ["env", f"LD_PRELOAD={LIBRARY}"] if way == "preload" else [BILGE, *way.split()]
        children.append(work.start(*prefix, *words, *command, env=env, stdin=subprocess.PIPE, **options))
        return Running(children[-1])

    yield begin
    for child in children:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def site_of(process, function):
    site, = (site for site in process["sites"] if site["site"] and site["site"]["function"] == function)
    return site


def live_from(process, function):
    return [blocks for blocks in process["live"] if function in (frame["function"] for frame in blocks["stack"])]


def site_under(process, function):
    """For blocks that come from a shared helper."""
    number, = {blocks["site"] for blocks in live_from(process, function)}
    return next(site for site in process["sites"] if site["number"] == number)
