"""One cache for the tests that build a local Python, so that only the first of them waits."""

import os

import pytest


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "shared-cache"
