"""Every view of a busy broker: accessible, fitting its screen, and loading in Firefox."""

import json
import socket
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness import Refused

from .firefox import Firefox
from .looks import DESKTOP, PHONE, check
from .steps import (
    JOBS,
    add_bridge,
    add_dead_letters,
    add_jobs,
    add_user,
    answer_jobs,
    button,
    follow,
    go,
    press,
    publish_all,
    rows,
    sheet,
)

LONG = "w" * 300
ORDER = json.dumps({"order": 4812, "currency": "EUR", "lines": [{"sku": "A-17", "count": 2}]})


@pytest.fixture
def broker(serve):
    return serve("allow_anonymous = true")


@pytest.fixture
def reader(broker):
    """A link with a token that may only read."""
    token = json.loads(broker.command("tokens", "add", "wall", "--role", "read", "--json"))["token"]
    return f"{broker.command('dashboard').split('#')[0]}#token={token}"


@pytest.fixture
def views(broker, connect, cleanup):
    """Fills the broker. Each view has a name, a route, and some text that shows it has loaded."""
    add_dead_letters(broker, connect, [ORDER, bytes(range(200))])
    answer_jobs(broker, connect, [ORDER], "retry", "1h")
    broker.command("groups", "pause", JOBS)
    add_jobs(broker, connect, [ORDER] * 12)
    connect(broker, client_id="billing-1").subscribe(JOBS)
    device = connect(broker, client_id=LONG)
    device.subscribe(f"$queue/{LONG}")
    topics = ["site/hall/temperature", "site/ yard", LONG, "$delayed/600/site/lights"]
    publish_all(device, [(topic, ORDER) for topic in topics], retain=True)
    deaf = cleanup.enter_context(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    add_bridge(broker, deaf.getsockname()[1], "site/#")
    broker.command("bans", "add", "--client", "flooder", "--reason", "publishes in a loop")
    with pytest.raises(Refused):
        connect(broker, client_id="flooder")
    add_user(broker, "pump")
    dead = json.loads(broker.command("groups", "dead", JOBS, "--json"))
    group = {"subscription": JOBS}
    return [
        ("overview", "", {}, "refused (os"),
        ("bridge", "bridge", {"name": "cloud"}, "$share/$bridge/cloud"),
        ("groups", "groups", {}, JOBS),
        ("group", "group", group, "1–10 of 12"),
        ("delayed", "group", {**group, "jobs": "delayed"}, "due in"),
        ("dead", "group", {**group, "jobs": "dead", "open": dead[1]["id"]}, "ABCDEFG"),
        ("clients", "clients", {}, "billing-1"),
        ("client", "client", {"id": LONG}, "$queue/"),
        ("departures", "departures", {}, "Lasted"),
        ("refusals", "refusals", {}, "flooder"),
        ("bans", "bans", {}, "in a loop"),
        ("users", "users", {}, "the broker's"),
        ("user", "user", {"name": "pump"}, "Connections0"),
        ("retained", "retained", {"open": "site/hall/temperature"}, '"sku": "A-17",\n'),
        ("matches", "retained", {"search": "site/#"}, "temperature"),
        ("scheduled", "scheduled", {}, "site/lights"),
    ]


def show(page, view, query, text):
    go(page, view, **query)
    expect(page.get_by_role("main")).to_contain_text(text)
    expect(page.get_by_text("Loading…")).to_have_count(0)


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.usefixtures("reader")
def test_each_view_is_accessible_and_fits(broker, views, visit, connect, screen):
    page = visit(broker.command("dashboard").strip(), viewport=screen, has_touch=screen == PHONE)
    for name, *view in views:
        show(page, *view)
        check(page, name)
    press(page, "Publish…")
    check(page, "publish")
    show(page, "trace", {"client": "pump"}, "Listening")
    connect(broker, client_id="pump").publish("site/hall", ORDER)
    expect(page.get_by_text("PUBACK")).to_be_visible()
    check(page, "trace")
    show(page, "tokens", {}, "wall")
    check(page, "tokens")
    page.context.set_offline(True)
    expect(page.get_by_text("does not answer")).to_be_visible()
    check(page, "no-answer")
    press(page, "Sign out")
    check(page, "sign-in")


def test_a_token_that_only_reads_sees_every_view_and_no_button_that_changes(views, reader, visit):
    page, harmless = visit(reader), {"Sign out", "Close", "Download", "First", "Previous", "Next"}
    for name, *view in views:
        show(page, *view)
        assert set(page.locator("button").all_text_contents()) <= harmless, name
        expect(page.get_by_role("checkbox")).to_have_count(0)
        expect(page.get_by_text("This cannot be shown")).to_have_count(0)


@pytest.mark.usefixtures("views")
def test_a_phone_shows_what_matters_and_its_sheets_close(page):
    page.set_viewport_size(PHONE)
    expect(page.get_by_text("refused (os")).to_be_visible()
    expect(page.get_by_role("row", name=JOBS).locator(".trend")).to_be_visible()
    follow(page, JOBS)
    expect(page.get_by_role("row", name="billing-1").get_by_text("Idle")).to_be_visible()
    assert rows(page).locator(".preview").first.bounding_box()["width"] > 250
    rows(page).get_by_role("link").first.click()
    expect(page.locator("pre")).to_be_in_viewport()
    sheet(page).get_by_text("Size").scroll_into_view_if_needed()
    expect(button(page, "Close")).to_be_in_viewport(ratio=1)
    press(page, "Close")
    expect(sheet(page)).to_be_hidden()


def test_each_view_loads_in_firefox(broker, views, tmp_path, cleanup):
    firefox, link = Firefox(tmp_path, cleanup), broker.command("dashboard").strip()
    firefox.open(link)
    for _, view, query, text in views:
        firefox.open(f"{link.split('#')[0]}#/{view}?{urlencode(query)}")
        firefox.wait_for(text)
    firefox.click("//button[.='Purge']")
    firefox.click("//dialog//button[.='Delete']")
    firefox.wait_for("Nothing is scheduled")
