"""Fixtures for the tests that drive the real command line and preload."""
import signal

import pytest

from support import Workspace
from support.browser import Browser

pytest_plugins = ["support.inspecting"]


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="session")
def leak(tmp_path_factory):
    """The program `leak BYTES [STATUS]`."""
    return Workspace(tmp_path_factory.mktemp("leak")).build("launch/leak.c")


@pytest.fixture(scope="session")
def waits(tmp_path_factory):
    """A program that prints its pid, waits for input, and loses 777 bytes."""
    return Workspace(tmp_path_factory.mktemp("waits")).build("launch/waits.c")


@pytest.fixture(scope="session")
def kinds(tmp_path_factory):
    """The program `kinds STEP...`, in which every call keeps its frame."""
    return Workspace(tmp_path_factory.mktemp("kinds")).build("gate/kinds.c", "-fno-optimize-sibling-calls")


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


# The tests that are mostly about the command line, which `tools/setup sanitize` runs again.
COMMAND_LINE = {"baseline", "formats", "gate", "inspect", "launcher", "limits", "options", "report", "suppressions",
                "valgrind", "released", "sites", "verdict", "page"}


def pytest_configure(config):
    config.addinivalue_line("markers", "command_line: also run under the sanitizers")
    # A shell's background job ignores these, and so would the programs that tests send them to.
    for number in signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def pytest_itemcollected(item):
    # A sanitized program has an allocator of its own, so bilge cannot check it.
    if item.path.stem.removeprefix("test_") in COMMAND_LINE and "its_own_gate" not in item.name:
        item.add_marker("command_line")
