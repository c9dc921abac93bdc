"""The dashboard never says what is not true."""

import json
import re
import socket
import time

import pytest
from paho.mqtt.packettypes import PacketTypes
from playwright.sync_api import expect

from harness import PATIENCE, Client, eventually

from .steps import (
    JOBS,
    add_bridge,
    add_jobs,
    button,
    confirm,
    figure,
    follow,
    frozen,
    go,
    group_of,
    open_tab,
    press,
    properties,
    publish_all,
    stream,
    tile,
)


def warning(page):
    return page.get_by_role("alert").filter(has_text="does not answer")


def connect_stored(broker, cleanup, client_id, **options):
    client = Client(client_id=client_id, **options)
    cleanup.callback(client.close)
    lasting = properties(PacketTypes.CONNECT, SessionExpiryInterval=3600)
    client.connect(broker.host, broker.port, properties=lasting)
    return client


def test_a_frozen_broker_is_announced_in_three_seconds_however_one_clicks(broker, visit):
    page = visit(broker.command("dashboard").strip(), lambda page: page.clock.install())
    page.set_viewport_size({"width": 1000, "height": 250})
    expect(figure(page, "Clients")).to_be_visible()
    # The page's time is stepped by hand, so a slow machine cannot fail this.
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + PATIENCE)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    with frozen(broker):
        for title in ["Groups", "Clients", "Retained"]:
            follow(page, title)
            page.clock.run_for(1100)
        assert warning(page).is_visible()
        expect(page.get_by_text("Live", exact=True)).to_be_hidden()
    page.clock.resume()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_a_proxys_502_is_a_warning_that_stays_in_sight(proxy, visit):
    page = visit(proxy.link, viewport={"width": 1000, "height": 250})
    figure(page, "Clients").wait_for()
    page.evaluate("scrollTo(0, 300)")
    proxy.set_broken(True)
    expect(warning(page)).to_be_in_viewport()
    expect(page.get_by_text("Live", exact=True)).to_be_hidden()
    proxy.set_broken(False)
    expect(warning(page)).to_be_hidden()


def test_ending_a_session_counts_its_messages_in_flight(page, broker, connect, cleanup):
    device = connect_stored(broker, cleanup, "pump", manual_ack=True)
    device.subscribe("orders")
    publish_all(connect(broker), [("orders", "x")] * 12)
    for _ in range(12):
        device.receive()
    device.close()
    go(page, "client", id="pump")
    press(page, "End session")
    confirm(page, "12 messages")
    expect(page.get_by_text("Ended the session")).to_be_visible()


def test_a_purge_deletes_only_the_jobs_that_it_named(page, broker, connect):
    add_jobs(broker, connect, ["old"] * 5)
    follow(page, JOBS)
    open_tab(page, "Waiting")
    expect(page.get_by_text("old").first).to_be_visible()
    press(page, "Purge")
    expect(page.get_by_role("dialog")).to_be_visible()
    add_jobs(broker, connect, ["new"] * 200)
    confirm(page, "5 waiting")
    expect(page.get_by_text("Deleted 5 waiting")).to_be_visible()
    assert group_of(broker)["backlog"] == 200


def test_removing_a_paused_group_says_that_its_members_will_get_jobs(page, broker, connect):
    worker = connect(broker)
    worker.subscribe(JOBS)
    broker.command("groups", "pause", JOBS)
    follow(page, JOBS)
    press(page, "Remove")
    confirm(page, "no longer paused")
    expect(page.get_by_text("Removed the group")).to_be_visible()
    connect(broker).publish("jobs/a", "new")
    assert worker.receive().payload == b"new"


def test_a_question_does_not_outlast_its_page(page, broker, connect):
    add_jobs(broker, connect, ["job"])
    follow(page, JOBS)
    open_tab(page, "Waiting")
    press(page, "Purge")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_full_group_that_drops_is_steady_and_shows_its_drops(serve, visit, connect):
    broker = serve(settings="group_defaults = { max_backlog = '10KiB', overflow = 'drop_oldest' }")
    add_jobs(broker, connect, ["x" * 1000] * 20)
    page = visit(broker.command("dashboard").strip())
    follow(page, JOBS)
    with stream(connect(broker), "x" * 1000):
        eventually("the stream", lambda: group_of(broker)["received"] > 60)
        expect(tile(page, "Backlog")).to_contain_text("steady")
        expect(tile(page, "Dropped")).to_contain_text("dropping")


def test_jobs_that_expire_as_fast_as_they_come_are_not_growth(page, broker, connect):
    broker.command("groups", "add", JOBS)
    follow(page, JOBS)
    brief = properties(PacketTypes.PUBLISH, MessageExpiryInterval=1)
    with stream(connect(broker), "x", properties=brief):
        eventually("the stream", lambda: group_of(broker)["received"] > 60)
        expect(tile(page, "Backlog")).to_contain_text(re.compile(r"steady|empty in|by \d\.\d/s"))
        expect(tile(page, "Dropped")).to_contain_text("dropping")


def test_a_burst_is_not_growth_and_a_stream_is(page, broker, connect):
    broker.command("groups", "add", JOBS)
    follow(page, JOBS)
    expect(figure(page, "Backlog")).to_have_text("0")
    publisher = connect(broker)
    publisher.publish("jobs/a", "x")
    expect(figure(page, "Backlog")).to_have_text("1")
    assert "growing" not in tile(page, "Backlog").inner_text()
    with stream(publisher, "x"):
        expect(tile(page, "Backlog")).to_contain_text("growing by")


def backlog_lines(page):
    """The heights of the corners of each line in the chart, from 0 to 100."""
    lines = page.get_by_role("img", name="Backlog over").locator(".line")
    paths = lines.evaluate_all("paths => paths.map(path => path.getAttribute('d'))")
    return [[100 - float(y) for y in re.findall(r" ([\d.]+)", path)] for path in paths]


def test_a_groups_chart_has_what_happened_while_no_one_looked(page, broker, connect):
    broker.command("groups", "add", JOBS)
    follow(page, JOBS, "Clients")
    add_jobs(broker, connect, ["job"] * 10)
    time.sleep(3)
    broker.command("groups", "purge", JOBS, "--yes")
    go(page, "group", subscription=JOBS)
    eventually("the peak", lambda: any(100 in line for line in backlog_lines(page)))


def test_a_chart_has_a_gap_where_nothing_was_measured(page, broker):
    broker.command("groups", "add", JOBS)
    follow(page, JOBS)
    eventually("a line", lambda: backlog_lines(page))
    with frozen(broker):
        time.sleep(4)
    eventually("a second line", lambda: len(backlog_lines(page)) > 1)


def test_an_open_job_stays_and_is_marked_when_a_worker_takes_it(page, broker, connect):
    add_jobs(broker, connect, ["first", "second", "third"])
    follow(page, JOBS)
    open_tab(page, "Waiting")
    page.get_by_text("first").first.click()
    payload = page.locator("pre:visible")
    expect(payload).to_have_text("first")
    worker = Client(manual_ack=True)
    worker.connect(
        broker.host, broker.port, properties=properties(PacketTypes.CONNECT, ReceiveMaximum=1)
    )
    worker.subscribe(JOBS)
    expect(figure(page, "Backlog")).to_have_text("2")
    expect(payload).to_have_text("first")
    expect(page.get_by_text("no longer waiting")).to_be_visible()
    expect(button(page, "Delete")).to_be_hidden()
    worker.close()


def test_a_bridge_that_is_down_shows_its_shared_backlog_and_since_when(page, broker, connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        add_bridge(broker, deaf.getsockname()[1], JOBS)
        publish_all(connect(broker), [("jobs/a", "x")] * 25)
        row = page.get_by_role("row").filter(has_text="mqtt://")
        expect(row.get_by_role("cell", name="25", exact=True)).to_be_visible()
        expect(row).to_contain_text(re.compile(r"Disconnected for \d+s"))
        expect(row).to_contain_text("refused")


def test_a_bridges_client_page_is_about_its_link(serve, page, broker):
    hub = serve()
    add_bridge(broker, hub.port, JOBS)
    expect(page.get_by_role("row").filter(has_text="mqtt://")).to_contain_text("Connected")
    follow(page, "Clients", "$bridge/cloud")
    expect(page.get_by_role("main")).to_contain_text(f"mqtt://127.0.0.1:{hub.port}")
    expect(page.get_by_role("main")).to_contain_text("Keep alive42s")
    expect(page.get_by_role("main")).not_to_contain_text("0.0.0.0")
    press(page, "Reconnect")
    expect(page.get_by_role("main")).to_contain_text("ended the bridge's connection")


@pytest.mark.parametrize("error_seconds", [-600, 600])
def test_ages_are_by_the_brokers_clock(broker, visit, cleanup, error_seconds):
    connect_stored(broker, cleanup, "pump").close()
    link = broker.command("dashboard").strip()
    page = visit(link, lambda page: page.clock.set_system_time(time.time() + error_seconds))
    go(page, "client", id="pump")
    expect(page.locator(".heading")).to_contain_text(re.compile(r"Offline ?for [1-9]\d?s"))


def test_a_worker_that_hangs_shows_how_long_it_has_held_its_job(page, broker, connect):
    connect(broker, client_id="stuck", manual_ack=True).subscribe(JOBS)
    connect(broker).publish("jobs/a", "x")
    follow(page, JOBS)
    row = page.get_by_role("row", name="stuck")
    expect(row).to_contain_text(re.compile(r"Holding for \d+s"))
    expect(row).not_to_contain_text("Working")


def double_click(page, label, between):
    """As on a broker that answers faster than the second click comes."""
    button(page, label).hover()
    for count in [1, 2]:
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()
    page.wait_for_timeout(500)


def test_a_double_click_on_pause_pauses(page, broker):
    broker.command("groups", "add", JOBS)
    follow(page, JOBS)
    double_click(page, "Pause", lambda: expect(button(page, "Resume")).to_be_enabled())
    assert group_of(broker)["state"] == "paused"


def test_a_button_that_looks_ready_works_even_if_an_answer_has_just_become_late(page, broker):
    broker.command("groups", "add", JOBS)
    follow(page, JOBS)
    press_while_late = """button => {
        if (button.ariaDisabled) return false;
        document.dispatchEvent(new Event("visibilitychange"));
        const late = performance.now() + 5000;
        performance.now = () => late;
        button.click();
        return delete performance.now;
    }"""
    eventually("the press", lambda: button(page, "Pause").evaluate(press_while_late))
    expect(button(page, "Resume")).to_be_visible()


def test_a_double_click_on_disconnect_disconnects_once(page, broker, cleanup):
    connect_stored(broker, cleanup, "pump")
    go(page, "client", id="pump")
    button(page, "Disconnect").wait_for()
    kicks = []
    page.on("request", lambda request: request.method == "POST" and kicks.append(request))
    with frozen(broker):
        button(page, "Disconnect").dblclick()
    expect(page.get_by_text("Disconnected the client")).to_be_visible()
    assert len(kicks) == 1


def test_no_action_stays_behind_for_a_topic_that_is_no_longer_chosen(page, broker, connect):
    publish_all(connect(broker), [("one", "first"), ("two", "second")], retain=True)
    follow(page, "Retained")
    page.get_by_text("one", exact=True).click()
    expect(page.locator("pre")).to_have_text("first")
    page.context.set_offline(True)
    page.get_by_text("two", exact=True).click()
    expect(warning(page)).to_be_visible()
    expect(button(page, "Delete")).to_be_hidden()
    expect(page.locator("pre")).to_be_hidden()
    page.context.set_offline(False)
    expect(page.locator("pre")).to_have_text("second")


@pytest.mark.parametrize("where", ["tree", "search"])
def test_a_retained_topic_that_starts_with_a_dollar_is_found(page, broker, connect, where):
    connect(broker).publish("$aws/things/a/shadow", json.dumps("reported"), retain=True)
    follow(page, "Retained")
    if where == "search":
        page.get_by_role("searchbox").fill("shadow")
    else:
        for level in ["$aws/", "things/", "a/"]:
            page.get_by_text(level, exact=True).click()
    expect(page.get_by_text("reported")).to_be_visible()
