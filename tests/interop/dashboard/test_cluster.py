"""A cluster of three nodes, on real NATS servers."""

import re

import pytest
from playwright.sync_api import expect

from cluster import PATIENCE, STEADY

from .looks import DESKTOP, PHONE, check
from .proxy import ReverseProxy
from .steps import confirm, figure, follow, go, press


@pytest.fixture
def visit_node(tmp_path, cleanup, visit):
    """Opens a machine's dashboard, through a proxy into its own network."""
    doorway = ReverseProxy(tmp_path, cleanup)

    def start(machine):
        link = machine.command("dashboard")
        with machine.namespace.entered():
            doorway.start(link)
        return visit(doorway.link)

    return start


def check_screens(page, name):
    for screen in [PHONE, DESKTOP]:
        page.set_viewport_size(screen)
        check(page, name)


def test_a_standby_shows_the_broker_and_the_nodes_and_is_made_the_leader(
    visit_node, cluster, connect
):
    cluster = cluster("", STEADY)
    leader = cluster.recover()
    standby, _ = cluster.others(leader)
    page = visit_node(standby)
    for machine in (leader, standby):
        connect(machine, login=cluster.login, client_id=f"at-{machine.name}")
    expect(figure(page, "Clients")).to_have_text("2")
    expect(page.get_by_role("banner")).to_contain_text(f"Node {standby.name}")
    expect(page.get_by_text("3 of 3 replicas current")).to_be_visible()
    expect(page.get_by_role("row", name=re.compile("Leader"))).to_contain_text(
        re.compile(f"^{leader.name}")
    )
    expect(page.locator("[data-title='Takes clients']")).to_have_text(["yes"] * 3)
    check_screens(page, "standby")

    follow(page, "Clients")
    expect(page.locator("[data-title=Node]")).to_have_text(sorted([leader.name, standby.name]))
    check_screens(page, "clients-of-nodes")
    follow(page, standby.name)
    expect(page.locator("[data-title=Client]")).to_have_text([f"at-{standby.name}"])
    follow(page, f"at-{standby.name}")
    expect(page.locator("dl").get_by_role("link", name=standby.name, exact=True)).to_be_visible()

    follow(page, "Overview")
    own = page.get_by_role("row", name="this one")
    press(own, "Make leader")
    confirm(page, "Hand over to this node?")
    expect(figure(page, "Clients")).to_have_text("0", timeout=PATIENCE * 1000)
    expect(own.locator(".badge")).to_have_text("Leader")
    check(page, "leader")


def test_a_standbys_page_outlasts_a_change_of_leader_and_says_when_there_is_none(
    visit_node, cluster, connect
):
    cluster = cluster("", STEADY)
    first = cluster.recover()
    standby, second = cluster.others(first)
    page = visit_node(standby)
    go(page, "trace", client="pump")
    expect(page.get_by_text("Listening")).to_be_visible()
    first.command("cluster", "handover", second.name)
    expect(page.get_by_text("The trace is not running")).to_be_visible()
    press(page, "Start")
    expect(page.get_by_text("Listening")).to_be_visible()
    connect(first, login=cluster.login, client_id="pump")
    expect(page.get_by_role("cell", name="CONNECT", exact=True)).to_be_visible()

    follow(page, "Overview")
    expect(figure(page, "Clients")).to_have_text("1")
    second.divvy.kill()
    expect(page.get_by_text("does not reach a leader")).to_be_visible()
    page.reload()
    expect(page.get_by_text("does not reach a leader")).to_be_visible()
    own = page.get_by_role("row", name="this one")
    expect(own.locator("[data-title='Takes clients']")).to_have_text("no")
    check_screens(page, "no-leader")
