"""Fixtures for the tests that drive the real command line and preload."""
import pytest

from support import Workspace


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)
