"""Signing in, and reaching the dashboard over TLS and through a proxy."""

import pytest
from playwright.sync_api import expect

from .steps import JOBS, button, confirm, fill_in, follow, go, press, rows, sheet, topic


def test_a_wrong_token_is_refused_and_a_link_or_a_token_can_be_pasted(page, broker):
    follow(page, "Groups")
    token = (broker.config.parent / "data/admin.token").read_text()
    for text in [f" {broker.command('dashboard')}", token]:
        press(page, "Sign out")
        page.get_by_label("Link or token").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_text("refused that token")).to_be_visible()
        page.get_by_label("Link or token").fill(text)
        press(page, "Sign in")
        expect(page.get_by_role("heading", name="Groups")).to_be_visible()


def test_a_new_tab_is_signed_in_until_any_tab_signs_out(page):
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Clients").click(modifiers=["Control"])
    expect(opened.value.get_by_role("heading", name="Clients")).to_be_visible()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    press(opened.value, "Sign out")
    expect(button(page, "Sign in")).to_be_visible()


def test_under_a_prefix_only_a_tab_that_the_reader_opens_gets_the_token(proxy, visit):
    page = visit(proxy.link)
    follow(page, "Groups")
    stranger = page.context.new_page()
    stranger.goto(page.url)
    expect(button(stranger, "Sign in")).to_be_visible()
    # An answer may come after the form.
    stranger.wait_for_timeout(1000)
    expect(button(stranger, "Sign in")).to_be_visible()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Clients").click(button="middle")
    expect(opened.value.get_by_role("heading", name="Clients")).to_be_visible()


def test_a_generated_password_is_not_shown_to_whoever_signs_in_next(page, broker):
    follow(page, "Users")
    fill_in(page, "Add user…", {"Name": "pump"})
    confirm(page, "Add a user")
    expect(page.get_by_role("dialog")).to_contain_text("shown only now")
    other = page.context.new_page()
    other.goto(page.url)
    press(other, "Sign out")
    page.get_by_label("Link or token").fill(broker.command("dashboard"))
    press(page, "Sign in")
    expect(page.locator("tbody")).to_contain_text("pump")
    expect(page.get_by_role("dialog")).to_be_hidden()


@pytest.fixture(params=["tls", "proxy"])
def remote_page(request, serve, visit, authority):
    if request.param == "proxy":
        return visit(request.getfixturevalue("proxy").link)
    broker = serve(settings=f"admin.{authority.listener()}")
    link = broker.command("dashboard").strip()
    assert link.startswith("https://")
    return visit(link, ignore_https_errors=True)


def test_changes_and_downloads_work_from_afar(remote_page):
    page = remote_page
    follow(page, "Groups")
    fill_in(page, "Add group…", {"Subscription": JOBS})
    confirm(page, "Add a group")
    for payload in ["one", "two"]:
        fill_in(page, "Publish…", {"Topic": "jobs/../" + "é" * 2000, "Payload": payload})
        page.get_by_role("dialog").get_by_label("Retain").check()
        confirm(page, "Publish a message")
        expect(rows(page).last).to_contain_text(payload)
    rows(page).get_by_role("link").first.click()
    with page.expect_download() as download:
        press(sheet(page), "Download")
    assert download.value.path().read_text() == "one"
    press(page, "Purge")
    confirm(page, "Delete 2 waiting jobs?")
    expect(page.get_by_text("No waiting jobs")).to_be_visible()

    go(page, "retained", search="jobs/#")
    topic(page, "jobs").click()
    press(sheet(page), "Delete")
    confirm(page, "Delete this message?")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
