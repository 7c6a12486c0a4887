"""Runtimes of other languages, with their own threads, signals, stacks and generated code."""
import shutil

import pytest

from support import PROGRAMS
from support.scenarios import ENOUGH_RECLAIMED, as_natively

RUNTIMES = PROGRAMS / "scenarios/runtimes"
COLLECT = ["collect", "--threshold=1M"]


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


@pytest.fixture
def native(work):
    return work.build(RUNTIMES / "native.c", "-shared", "-fPIC", name="libnative.so")


@needs("javac")
def test_java(work, native):
    assert work.execute("javac", "-d", ".", RUNTIMES / "Holder.java").status == 0
    assert as_natively(work, COLLECT, "java", "Holder", native).reclaimed >= ENOUGH_RECLAIMED


@needs("go")
def test_go_with_c(work, native):
    built = work.execute("go", "build", "-o", "holder", RUNTIMES / "holder.go", env={"CGO_LDFLAGS": str(native)})
    assert built.status == 0, built.err
    assert as_natively(work, COLLECT, work / "holder").reclaimed >= ENOUGH_RECLAIMED
    built = work.execute("go", "build", RUNTIMES / "callback.go", env={"CGO_LDFLAGS": str(native)})
    assert built.status == 0, built.err
    as_natively(work, COLLECT, work / "callback")


@needs("node")
def test_node(work):
    script = """const zlib = require('zlib'), kept = [];
        for (let i = 0; i < 300; i++) kept.push(zlib.deflateSync(Buffer.alloc(200000, i)));
        setTimeout(() => console.log(kept.every((packed, i) => zlib.inflateSync(packed)[777] == i % 256) && 'ok'), 9)"""
    assert as_natively(work, COLLECT, "node", "-e", script).process["collector"]["collections"] > 0
