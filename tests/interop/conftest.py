"""Fixtures for tests of the built binary with real clients. $DIVVY names another binary."""

import contextlib
import os
from pathlib import Path

import pytest

from authority import Authority
from cluster import Cluster
from harness import Broker, Client


@pytest.fixture(scope="session")
def divvy():
    return os.environ.get("DIVVY") or Path(__file__).parents[2] / "target/debug/divvy"


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def cleanup():
    """Undoes in reverse order, so clients close before their broker stops."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(divvy, tmp_path_factory, cleanup):
    """Starts a `Broker` in a folder of its own."""

    def start(*arguments, **options):
        broker = Broker(divvy, tmp_path_factory.mktemp("broker"), *arguments, **options)
        cleanup.callback(broker.stop)
        return broker

    return start


@pytest.fixture
def connect(cleanup):
    """Connects a `Client` to anything that has a `host` and a `port`."""

    def start(target, keepalive=60, **options):
        client = Client(**options)
        cleanup.callback(client.close)
        client.connect(target.host, target.port, keepalive=keepalive)
        return client

    return start


@pytest.fixture
def cluster(divvy, tmp_path_factory, cleanup):
    """Sets up a `Cluster`, and moves the test to its router."""
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root")

    def set_up(*arguments):
        cluster = Cluster(divvy, tmp_path_factory.mktemp("cluster"), *arguments)
        cleanup.callback(cluster.close)
        cleanup.enter_context(cluster.router.entered())
        return cluster

    return set_up
