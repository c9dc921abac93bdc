"""A cluster of three nodes, on real NATS servers."""

import re

import pytest
from playwright.sync_api import expect

from cluster import PATIENCE

from .looks import DESKTOP, PHONE, check
from .proxy import ReverseProxy
from .steps import confirm, figure, press


@pytest.fixture
def doorway(tmp_path, cleanup):
    """The browser's way into a machine's own network."""
    return ReverseProxy(tmp_path, cleanup)


def test_a_standby_shows_the_nodes_and_is_made_the_leader(doorway, cluster, visit):
    cluster = cluster("", "election_timeout = '10m'\ncommit_timeout = '20m'")
    leader = cluster.recover()
    standby, _ = cluster.others(leader)
    link = standby.run("dashboard").stdout
    with standby.namespace.entered():
        doorway.start(link)
    page = visit(doorway.link)
    expect(page.get_by_text(f"node {leader.name} leads")).to_be_visible()
    expect(page.get_by_text("3 of 3 replicas current")).to_be_visible()
    expect(page.get_by_role("row", name=re.compile("Leader"))).to_contain_text(
        re.compile(f"^{leader.name}")
    )
    for screen in [PHONE, DESKTOP]:
        page.set_viewport_size(screen)
        check(page, "standby")

    own = page.get_by_role("row", name="this one")
    press(own, "Make leader")
    confirm(page, "Hand over to this node?")
    expect(figure(page, "Clients")).to_have_text("0", timeout=PATIENCE * 1000)
    expect(own.locator(".badge")).to_have_text("Leader")
    check(page, "leader")
