"""What holds on every page: history, paging, focus and names."""

from playwright.sync_api import expect

from .steps import (
    JOBS,
    add_dead_letters,
    add_jobs,
    button,
    confirm,
    follow,
    go,
    press,
    publish_all,
    rows,
    search,
    sheet,
)

MARKUP = "<img src=x onerror=alert(1)>"


def join_groups(client, filters):
    client.paho.subscribe([(f"$queue/{it}", 0) for it in filters])
    client.answer()


def test_back_and_reload_keep_the_search_the_page_and_the_scrolling(page, broker, connect):
    join_groups(connect(broker), [f"pump/{number}" for number in range(100, 220)] + ["valve"])
    follow(page, "Groups")
    search(page, " pump ")
    press(page, "Next")
    link = page.get_by_role("link", name="$queue/pump/190")
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0
    link.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("$queue/pump/190")
    for step in [page.go_back, page.reload]:
        step()
        expect(page.get_by_text("51–100 of 120")).to_be_visible()
        expect(page.get_by_role("searchbox")).to_have_value(" pump ")
        expect(link).to_be_in_viewport()
        assert page.evaluate("scrollY") == scrolled
    press(page, "Previous")
    expect(page.get_by_text("1–50 of 120")).to_be_visible()


def test_lists_that_are_read_forwards_only_have_a_previous_page(page, broker, connect):
    add_jobs(broker, connect, [f"red {number}" for number in range(25)])
    publish_all(connect(broker), [(f"$delayed/{900 + it}/a", f"red {it}") for it in range(60)])
    for view, query, size in [("scheduled", {}, 25), ("group", {"subscription": JOBS}, 10)]:
        go(page, view, search="red", **query)
        expect(rows(page)).to_have_count(size)
        for label, number in [("Next", 1), ("Next", 2), ("Previous", 1), ("Previous", 0)]:
            press(page, label)
            expect(rows(page).first.locator(".preview")).to_have_text(f"red {number * size}")
            if number == 2:
                page.reload()
        expect(button(page, "Previous")).to_be_disabled()


def test_a_position_past_the_end_shows_the_last_page(page, broker, connect):
    add_jobs(broker, connect, [f"job {number}" for number in range(17)])
    go(page, "group", subscription=JOBS, cursor=900)
    expect(page.get_by_text("8–17 of 17")).to_be_visible()
    go(page, "groups", cursor="zzz")
    expect(page.get_by_role("link", name=JOBS)).to_be_visible()


def test_a_deleted_job_leaves_the_focus_on_the_next(page, broker, connect):
    add_jobs(broker, connect, ["first", "second", "third"])
    follow(page, JOBS)
    page.get_by_role("link", name="second").press("Enter")
    expect(sheet(page)).to_be_focused()
    page.reload()
    button(sheet(page), "Delete").press("Enter")
    confirm(page, "Delete 1 waiting job?")
    expect(rows(page)).to_have_count(2)
    expect(page.get_by_role("link", name="third")).to_be_focused()


def test_the_keyboard_keeps_its_place_while_the_page_updates(page, broker, connect):
    pump = connect(broker, client_id="pump-2")
    connect(broker, client_id="valve")
    follow(page, "Clients")
    page.get_by_role("searchbox").press_sequentially("pump", delay=120)
    expect(page.get_by_role("link", name="valve")).to_be_hidden()
    page.get_by_role("link", name="pump-2").focus()
    connect(broker, client_id="pump-1")
    expect(page.get_by_role("link", name="pump-1")).to_be_visible()
    page.keyboard.press("Enter")
    button(page, "Disconnect").press("Enter")
    confirm(page, "and so end this session?")
    pump.wait_for_end()


def test_what_clients_name_and_send_stays_text(page, broker, connect):
    add_dead_letters(broker, connect, [MARKUP])
    client = connect(broker, client_id=f"{MARKUP}\u202e")
    client.subscribe(f"$queue/{MARKUP}")
    publish_all(client, [(MARKUP, MARKUP), (f"$delayed/600/{MARKUP}", MARKUP)], retain=True)
    for view, query in [
        ("clients", {}),
        ("client", {"id": f"{MARKUP}\u202e"}),
        ("groups", {}),
        ("group", {"subscription": JOBS, "jobs": "dead"}),
        ("retained", {"open": MARKUP}),
        ("scheduled", {}),
    ]:
        # The view before stays until the next has loaded, and would pass in its place.
        go(page, "nowhere")
        expect(page.get_by_role("main")).to_contain_text("no such page")
        go(page, view, **query)
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.get_by_role("main")).not_to_contain_text("\u202e")
        expect(page.locator("main img")).to_have_count(0)


def test_odd_names_are_told_apart_and_opened(page, broker, connect):
    long = "é" * 1000
    names = [" ", "  ", "a b", "a  b", "a b ", "a\u00a0b", "a\u200db", "א/ב", "ב/א"]
    names += [f"{long}1{long}", f"{long}2{long}"]
    for keep_alive, name in enumerate(names, start=10):
        connect(broker, client_id=name, keepalive=keep_alive)
    follow(page, "Clients")
    links = page.locator("tbody a")
    expect(links).to_have_count(len(names))
    assert len({link.screenshot() for link in links.all()}) == len(names)
    for index, name in enumerate(sorted(names, key=str.encode)):
        links.nth(index).click()
        expect(page.get_by_role("main")).to_contain_text(f"Keep alive{10 + names.index(name)}s")
        page.go_back()
    expect(links.last).to_have_text("ב/א")
    first, second = (it.bounding_box()["x"] for it in links.last.locator("bdi bdi").all())
    assert first < second
