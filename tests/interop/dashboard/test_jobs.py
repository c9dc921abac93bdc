"""Groups and their jobs, and scheduled messages."""

import re

from paho.mqtt.packettypes import PacketTypes
from playwright.sync_api import expect

from .steps import (
    JOBS,
    add_dead_letters,
    add_jobs,
    answer_jobs,
    confirm,
    figure,
    fill_in,
    follow,
    go,
    group_of,
    open_tab,
    press,
    properties,
    publish_all,
    rows,
    search,
    sheet,
    stream,
)


def test_dead_letters_are_replayed_singly_by_selection_by_search_and_all(page, broker, connect):
    add_dead_letters(broker, connect, ["one", "two", "three", "red 1", "red 2", "last"])
    follow(page, JOBS)
    open_tab(page, "Dead letters")
    page.get_by_role("link", name="one").click()
    expect(sheet(page)).to_contain_text("failed: no such order")
    press(sheet(page), "Replay")
    expect(rows(page)).to_have_count(5)
    for payload in ["two", "three"]:
        rows(page).filter(has_text=payload).get_by_role("checkbox").check()
    press(page, "Replay selected")
    expect(rows(page)).to_have_count(3)
    search(page, " RED ")
    expect(rows(page)).to_have_count(2)
    press(page, "Replay matches")
    confirm(page, "Replay 2 dead letters?")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    search(page, "")
    press(page, "Replay all")
    page.get_by_role("dialog").press("Escape")
    assert group_of(broker)["dead"] == 1
    press(page, "Replay all")
    confirm(page, "Replay 1 dead letter?")
    expect(page.get_by_text("No dead letters")).to_be_visible()

    worker = connect(broker)
    worker.subscribe(JOBS)
    replayed = [worker.receive().payload.decode() for _ in range(6)]
    assert replayed == ["one", "two", "three", "red 1", "red 2", "last"]


def test_waiting_and_delayed_jobs_are_searched_and_deleted_apart(page, broker, connect):
    answer_jobs(broker, connect, ["red later", "blue later"], "retry", "1h")
    add_jobs(broker, connect, [f"blue {number}" for number in range(30)] + ["red now"])
    follow(page, JOBS)
    search(page, "red")
    expect(rows(page)).to_have_text([re.compile("red now")])
    press(page, "Delete matches")
    confirm(page, "Delete 1 waiting job?")
    expect(figure(page, "Backlog")).to_have_text("30")
    search(page, "")
    expect(rows(page)).to_have_count(10)
    page.get_by_label("Select all").check()
    press(page, "Delete selected")
    confirm(page, "Delete 10 waiting jobs?")
    expect(rows(page).first).to_contain_text("blue 10")

    open_tab(page, "Delayed")
    expect(rows(page)).to_have_text([re.compile("later.*due in (59m|1h)")] * 2)
    page.get_by_role("link", name="red later").click()
    press(sheet(page), "Delete")
    confirm(page, "Delete 1 delayed job?")
    expect(rows(page)).to_have_text([re.compile("blue later")])
    assert group_of(broker)["backlog"] == 20


def test_a_search_that_has_no_more_matches_says_so(page, broker, connect):
    add_jobs(broker, connect, ["red"] * 10 + ["blue"])
    go(page, "group", subscription=JOBS, search="red")
    expect(page.get_by_text("Searched 1–10 of 11")).to_be_visible()
    press(page, "Next")
    expect(page.get_by_text("No more matches")).to_be_visible()
    page.reload()
    expect(rows(page)).to_have_count(10)


def test_a_payload_is_indented_or_dumped_and_can_be_had_whole(page, broker, connect):
    large = bytes(range(256)) * 300 + b"the end"
    add_jobs(broker, connect, ['{"id":12345678901234567890,"2":[],"a":["x, {y}"]}', large])
    follow(page, JOBS)
    rows(page).get_by_role("link").first.click()
    indented = '{\n  "id": 12345678901234567890,\n  "2": [],\n  "a": [\n    "x, {y}"\n  ]\n}'
    assert page.locator("pre").inner_text() == indented

    rows(page).get_by_role("link").last.click()
    expect(page.locator("pre")).to_contain_text("4d 4e 4f @ABCDEFGHIJKLMNO")
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == large
    expect(page.locator("pre")).not_to_contain_text("the end")
    press(page, "Show all")
    expect(page.locator("pre")).to_contain_text("the end")


def test_all_properties_are_shown(page, broker, connect):
    broker.command("groups", "add", JOBS)
    values = {"ContentType": "text/csv", "ResponseTopic": "replies/7", "PayloadFormatIndicator": 1}
    many = [(f"key-{number}", "value") for number in range(70)]
    given = properties(
        PacketTypes.PUBLISH, CorrelationData=b"\xff\x01", UserProperty=many, **values
    )
    connect(broker).paho.publish("jobs/a", "a,b", 1, properties=given)
    follow(page, JOBS)
    rows(page).get_by_role("link").click()
    for text in ["text/csv", "replies/7", "UTF-8", "ff 01", "key-69"]:
        expect(sheet(page)).to_contain_text(text)


def test_a_group_is_added_given_a_test_message_and_removed(page, broker, connect):
    follow(page, "Groups")
    fill_in(page, "Add group…", {"Subscription": "jobs/#"})
    confirm(page, "Add a group")
    expect(page.get_by_role("dialog")).to_contain_text("A group is named $share/")
    page.get_by_label("Subscription").fill(f" {JOBS} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(JOBS)

    watcher = connect(broker)
    watcher.subscribe("jobs/#")
    fill_in(page, "Publish…", {"Payload": "héllo\nworld", "User properties": "a=1\n\nb=x=y\n"})
    confirm(page, "Publish a message")
    message = watcher.receive()
    assert (message.topic, message.payload.decode()) == ("jobs/test", "héllo\nworld")
    assert message.properties.UserProperty == [("a", "1"), ("b", "x=y")]
    press(page, "Remove")
    confirm(page, "now 1 job and 0 dead letters")
    expect(page.get_by_text("No groups yet")).to_be_visible()


def test_a_lingering_group_shows_its_time_left_and_can_be_kept(page, broker, connect):
    worker = connect(broker)
    worker.subscribe(JOBS)
    worker.close()
    expect(page.get_by_role("row", name=JOBS)).to_contain_text(re.compile(r"9m \d+s left"))
    follow(page, JOBS)
    press(page, "Keep")
    expect(page.get_by_text("kept by the operator")).to_be_visible()


def test_groups_are_sorted_and_filtered_over_all_pages(page, broker, connect):
    add_dead_letters(broker, connect, ["poison"])
    client = connect(broker)
    client.paho.subscribe([(f"$queue/{number}", 1) for number in range(10, 70)])
    client.answer()
    broker.command("groups", "add", "$share/z/z")
    publish_all(client, [("z", "x")] * 500)
    follow(page, "Groups")
    first = page.locator("tbody tr").first
    expect(page.get_by_text("1–50 of 62")).to_be_visible()
    for sort, leader in [("backlog", "$share/z/z"), ("dead", JOBS), ("age", "$share/z/z")]:
        page.get_by_label("Sort").select_option(sort)
        expect(first).to_contain_text(leader)
    page.get_by_label("Show").select_option("dead")
    expect(page.locator("tbody tr")).to_have_text([re.compile(re.escape(JOBS))])
    with stream(client, "x"):
        go(page, "groups", only="growth", sort="growth")
        expect(first).to_contain_text(re.compile(r"jobs/#.*\+[\d.]+/s"))


def test_a_small_group_that_grows_comes_before_thousands_of_larger_ones(page, broker, connect):
    client = connect(broker)
    client.paho.subscribe([(f"$share/{number}/large", 1) for number in range(2001)])
    client.answer()
    client.close()
    publisher = connect(broker)
    publish_all(publisher, [("large", "x")] * 60)
    broker.command("groups", "add", JOBS)
    go(page, "groups", sort="growth")
    with stream(publisher, "x", per_second=2):
        expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"jobs/#.*\+[\d.]+/s"))


def test_scheduled_messages_are_read_filtered_and_deleted(page, broker, connect):
    topics = ["900/a/1", "600/a/2", "700/b/1", "800/b/2"]
    publish_all(connect(broker), [(f"$delayed/{topic}", "soon") for topic in topics])
    follow(page, "Scheduled")
    expect(rows(page)).to_have_text([re.compile(f"^{it}") for it in ["a/2", "b/1", "b/2", "a/1"]])
    page.get_by_role("link", name="b/1").click()
    expect(page.locator("pre")).to_have_text("soon")
    press(sheet(page), "Delete")
    confirm(page, "Delete 1 scheduled message?")
    expect(rows(page)).to_have_count(3)
    search(page, "a/+")
    press(page, "Delete matches")
    confirm(page, "Delete 2 scheduled messages?")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    search(page, "")
    expect(rows(page)).to_have_text([re.compile("^b/2")])
