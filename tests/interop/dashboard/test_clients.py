"""Clients, and who may connect."""

import re

import pytest
from playwright.sync_api import expect

from harness import Refused

from .steps import add_user, confirm, fill_in, follow, go, press


def test_a_client_that_has_gone_shows_why_when_and_from_where(page, broker, connect):
    pump = connect(broker, client_id="pump")
    address = "{}:{}".format(*pump.paho.socket().getsockname())
    pump.publish("a", "x")
    go(page, "client", id="pump")
    expect(page.get_by_role("main")).to_contain_text("From it1 message")
    press(page, "Disconnect")
    confirm(page, "and so end this session?")
    departure = page.get_by_role("row").filter(has_text=address)
    expect(departure).to_contain_text(re.compile(r"\ds agoKicked"))
    follow(page, "Clients", "Departures")
    expect(departure).to_contain_text("pump")


def test_clients_are_filtered_by_state_user_and_address(page, broker, connect):
    for user in ["ann", "dora"]:
        connect(broker, client_id=f"of-{user}", login=add_user(broker, user))
    follow(page, "Clients")
    page.get_by_label("User").fill(" dora ")
    page.get_by_label("Address").fill("127.0.0.0/8")
    expect(page.locator("tbody a")).to_have_text(["of-dora"])
    page.get_by_label("State").select_option("offline")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Address").fill("nowhere")
    expect(page.get_by_text("This cannot be shown")).to_be_visible()


def test_a_ban_keeps_a_client_out_until_it_is_lifted(page, broker, connect):
    pump = connect(broker, client_id="pump")
    go(page, "client", id="pump")
    fill_in(page, "Ban…", {"Reason": "floods"})
    confirm(page, "Ban this client?")
    pump.wait_for_end()
    with pytest.raises(Refused):
        connect(broker, client_id="pump")
    expect(page.get_by_role("heading", name="Recent refusals")).to_be_visible()
    follow(page, "Clients", "Refusals")
    expect(page.get_by_role("row", name="pump")).to_contain_text("ban")

    follow(page, "Bans")
    expect(page.get_by_role("row", name="pump")).to_contain_text(re.compile("in (59m|1h).*floods"))
    press(page, "Lift")
    confirm(page, "Lift this ban?")
    expect(page.get_by_text("No bans")).to_be_visible()
    connect(broker, client_id="pump")
    fill_in(page, "Add ban…", {"Name or network": " 192.0.2.0/24 "})
    page.get_by_label("Kind").select_option("network")
    page.get_by_label("Duration").select_option("")
    confirm(page, "Add a ban")
    expect(page.get_by_role("row", name="192.0.2.0/24")).to_contain_text("never")


def test_a_trace_runs_through_a_proxy_until_it_is_stopped_or_left(broker, proxy, visit, connect):
    pump, page = connect(broker, client_id="pump"), visit(proxy.link)
    go(page, "client", id="pump")
    follow(page, "Trace")
    expect(page.get_by_text("Listening")).to_be_visible()
    pump.publish("a/b", "<b>hello</b>")
    expect(page.locator("tbody tr")).to_have_text(
        [re.compile("← broker.*PUBACK"), re.compile("→ broker.*PUBLISH.*<b>hello</b>")]
    )
    press(page, "Stop")
    expect(page.get_by_text("Stopped")).to_be_visible()
    press(page, "Start")
    expect(page.get_by_text("No packet has passed yet")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: "/trace" in request.url):
        follow(page, "Groups")


def test_a_user_is_added_changed_and_removed(page, broker, connect):
    follow(page, "Users")
    fill_in(page, "Add user…", {"Name": "pump", "ACL lines": "topic mine/#\n"})
    confirm(page, "Add a user")
    expect(page.get_by_label("Secret")).to_be_focused()
    password = page.get_by_label("Secret").input_value()
    expect(page.get_by_role("dialog")).to_contain_text("no longer let in")
    press(page, "Close")
    pump = connect(broker, login=("pump", password))
    assert [pump.publish(topic, "x").is_failure for topic in ["mine/a", "b"]] == [False, True]
    fill_in(page, "Add user…", {"Name": "pump"})
    confirm(page, "Add a user")
    expect(page.get_by_role("dialog")).to_contain_text("a user of this name already")
    press(page, "Cancel")

    follow(page, "pump")
    fill_in(page, "Edit rights…", {"ACL lines": "topic b"})
    confirm(page, "Edit the rights")
    expect(page.get_by_role("main")).to_contain_text("topic b")
    fill_in(page, "Set password…", {"Password": "chosen"})
    confirm(page, "Set a new password")
    pump.wait_for_end()
    pump = connect(broker, login=("pump", "chosen"))
    assert not pump.publish("b", "x").is_failure
    press(page, "Remove")
    confirm(page, "loses 1 session")
    pump.wait_for_end()
    expect(page.get_by_text("No users")).to_be_visible()


def test_a_token_for_users_sees_only_those_until_it_is_removed(page, visit):
    follow(page, "Users", "API tokens")
    fill_in(page, "Add token…", {"Name": "factory"})
    page.get_by_label("Role").select_option("users")
    confirm(page, "Add a token")
    limited = visit(f"{page.url.split('#')[0]}#token={page.get_by_label('Secret').input_value()}")
    expect(limited.get_by_role("navigation").get_by_role("link")).to_have_text(["Users"])
    fill_in(limited, "Add user…", {"Name": "pump", "Password": "chosen"})
    confirm(limited, "Add a user")
    expect(limited.get_by_role("dialog")).to_contain_text("Added the user")
    limited.keyboard.press("Enter")
    follow(limited, "pump")
    expect(limited.get_by_text("0 sessions")).to_be_visible()
    expect(limited.get_by_text("This cannot be shown")).to_be_hidden()

    press(page, "Close")
    press(page, "Remove")
    confirm(page, "Remove this token?")
    expect(limited.get_by_text("refused that token")).to_be_visible()
