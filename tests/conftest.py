import uuid
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from inkverify.local.postgres import Postgres
from inkverify.local.stack import local_stack

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--corpora", type=Path, help="folder of corpus archives, for tests/accuracy")


@pytest.fixture(scope="session")
def corpora(request):
    folder = request.config.getoption("--corpora")
    if folder is None or not folder.is_dir():
        pytest.fail("the accuracy checks need --corpora=DIR")
    return folder.resolve()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """For tests that need no Kafka. The others have `stack.with_ledger()`."""
    server = Postgres(tmp_path_factory.mktemp("postgres")).start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Apache Kafka and Redis, shared by the whole run."""
    with local_stack(tmp_path_factory.mktemp("servers")) as stack:
        yield stack


def _namespace(servers):
    branch = servers.branch(namespace=f"test-{uuid.uuid4().hex[:8]}", capture_timeout_s=2)
    branch.create_topics(partitions=3)
    return branch


@pytest.fixture
def stack(servers):
    """A namespace of its own, with topics and no worker. What it launches ends with the test."""
    with closing(_namespace(servers)) as branch:
        yield branch


@pytest.fixture(scope="session")
def live(servers):
    """A namespace with a running worker (`live.worker`), shared: give each test its own signers."""
    with closing(_namespace(servers)) as branch:
        branch.worker = branch.launch_worker("--log-level", "DEBUG").wait_ready()
        yield branch
