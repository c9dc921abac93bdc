"""The dashboard in headless Chromium, against a live broker. $CHROMIUM names another browser."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE

JOBS = "$share/workers/jobs/#"
MARKUP = "<img src=x onerror=alert(1)>"
# These keep the browser to loopback.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def broker(serve):
    return serve(settings="group_defaults.max_attempts = 1")


@pytest.fixture
def page(browser, broker):
    """Signed in by the link. A script error, an alert or a breach of the CSP fails the test."""
    link = broker.command("dashboard").strip()
    origin, token = link.split("#token=")
    problems = []

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def on_request(request):
        if not request.url.startswith(origin) or token in request.url:
            problems.append(request.url)

    page = browser.new_page()
    page.on("console", on_console)
    page.on("request", on_request)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.goto(link)
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert token not in page.url
    yield page
    page.close()
    assert not problems


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).click()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def figure(page, label):
    return page.locator(".tile", has=page.get_by_text(label, exact=True)).locator(".figure")


def make_dead_letter(broker, connect, topic, payload):
    """A worker takes a job's one attempt and goes away without answering."""
    broker.command("groups", "add", JOBS)
    worker = connect(broker, manual_ack=True)
    worker.subscribe(JOBS)
    connect(broker).publish(topic, payload)
    worker.receive()
    worker.close()


def test_a_backlog_appears_and_is_purged_only_after_a_question(page, broker, connect):
    expect(page.get_by_text("No groups yet")).to_be_visible()
    broker.command("groups", "add", JOBS)
    publisher = connect(broker)
    for number in range(17):
        publisher.publish("jobs/a", f"job {number}")
    expect(figure(page, "Backlog")).to_have_text("17")

    follow(page, JOBS, "Waiting (17)", "Next")
    expect(page.locator("summary").first).to_contain_text("job 10")
    press(page, "Purge")
    page.keyboard.press("Escape")
    assert json.loads(broker.command("groups", "--json"))[0]["backlog"] == 17
    press(page, "Purge")
    press(page.get_by_role("dialog"), "Purge")
    expect(figure(page, "Backlog")).to_have_text("0")


def test_a_dead_letter_is_read_and_replayed(page, broker, connect):
    make_dead_letter(broker, connect, "jobs/a", "poison")
    follow(page, JOBS)
    page.locator("summary").click()
    expect(page.locator("details pre")).to_have_text("poison")
    expect(page.locator("details dl")).to_contain_text("it used up max_attempts")

    worker = connect(broker, client_id="mended")
    worker.subscribe(JOBS)
    press(page, "Pause")
    expect(page.get_by_text("Paused", exact=True)).to_be_visible()
    press(page, "Replay all")
    expect(page.get_by_text("No dead letters")).to_be_visible()
    press(page, "Resume")
    assert worker.receive().payload == b"poison"
    expect(page.get_by_role("row", name="mended").get_by_role("cell").last).to_have_text("1")


def test_what_clients_name_and_send_stays_text(page, broker, connect):
    make_dead_letter(broker, connect, f"jobs/{MARKUP}", MARKUP)
    client = connect(broker, client_id=f"{MARKUP}\u202e")
    client.subscribe(f"$queue/{MARKUP}")
    client.publish(MARKUP, MARKUP, retain=True)
    for trail in [
        ["Clients"],
        [MARKUP + r"\u{202e}"],
        [f"$queue/{MARKUP}"],
        ["Groups", JOBS],
        ["Retained", f"{MARKUP} {MARKUP}"],
    ]:
        follow(page, *trail)
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)


def test_a_retained_message_is_found_in_the_tree_and_deleted(page, broker, connect):
    connect(broker).publish("site/hall/image", b"\xff\x00", retain=True)
    follow(page, "Retained")
    press(page, "site/")
    press(page, "hall/")
    page.get_by_role("link", name="image").click()
    expect(page.locator("pre")).to_have_text("ff 00")
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("Nothing is retained", exact=True)).to_be_visible()


def test_the_keyboard_keeps_its_place_while_the_page_updates(page, broker, connect):
    pump = connect(broker, client_id="pump-2")
    connect(broker, client_id="valve")
    follow(page, "Clients")
    expect(page.get_by_text("2 clients")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.type("pump")
    expect(page.get_by_text("1 client", exact=True)).to_be_visible()
    page.keyboard.press("Tab")
    connect(broker, client_id="pump-1")
    expect(page.get_by_role("link", name="pump-1")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="pump-2")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    pump.wait_for_end()


def test_long_names_fit_a_phone(page, broker, connect):
    long = "w" * 300
    make_dead_letter(broker, connect, f"jobs/{long}", long)
    connect(broker, client_id=long).subscribe(JOBS)
    connect(broker).publish(long, long, retain=True)
    page.set_viewport_size({"width": 360, "height": 640})
    for title in [JOBS, long, "Clients", "Groups", "Retained"]:
        follow(page, title)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_wrong_token_is_refused_and_the_right_one_can_be_pasted(page, broker):
    press(page, "Sign out")
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_text("refused that token")).to_be_visible()
    page.get_by_label("Token").fill((broker.config.parent / "data/admin.token").read_text())
    press(page, "Sign in")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def test_a_lost_connection_is_announced_until_it_is_back(page):
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.context.set_offline(False)
    expect(page.get_by_text("Live")).to_be_visible()


def test_a_bridge_shows_its_state_and_last_error(serve, broker, page):
    hub = serve()
    with broker.config.open("a") as config:
        config.write(f"[[bridge]]\nname = 'cloud'\nurl = '{hub.host}:{hub.port}'\n")
        config.write("out = [{ filter = 'sensors/#' }]\n")
    broker.reload()
    row = page.get_by_role("row").filter(has_text="mqtt://")
    expect(row).to_contain_text("Connected")
    broker.command("clients", "kick", "$bridge/cloud")
    expect(row).to_contain_text("ended the bridge's connection")
    row.get_by_role("link", name="cloud").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("$share/$bridge/cloud")
