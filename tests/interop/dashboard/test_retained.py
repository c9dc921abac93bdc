"""The tree of retained topics."""

import re

from playwright.sync_api import expect

from .steps import button, confirm, follow, press, publish_all, search, sheet, topic


def retain(page, client, topics):
    publish_all(client, [(topic, "x") for topic in topics], retain=True)
    follow(page, "Retained")


def test_a_branch_and_the_matches_of_a_filter_are_deleted_after_a_count(page, broker, connect):
    client = connect(broker)
    retain(page, client, ["a", "a/1/t", "a/2/t", "a/2/u", "b/1/t", "b/2/u", "c/1/t"])
    expect(topic(page, "a/").locator(".tally")).to_have_text("3")
    topic(page, "a/").hover()
    press(topic(page, "a/"), "Delete branch")
    expect(page.get_by_role("dialog")).to_be_visible()
    client.publish("a/3/late", "x", retain=True)
    confirm(page, "Delete 3 retained messages?")
    expect(topic(page, "a/").locator(".tally")).to_have_text("1")

    search(page, " +/1/t ")
    expect(page.get_by_role("treeitem")).to_have_text(["b/1/tx", "c/1/tx"])
    press(page, "Delete matches")
    confirm(page, "Delete 2 retained messages?")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    search(page, "#")
    expect(page.get_by_role("treeitem")).to_have_text(["ax", "a/3/latex", "b/2/ux"])


def test_the_tree_works_with_arrows_and_a_delete_leaves_the_focus_near(page, broker, connect):
    retain(page, connect(broker), ["a/1", "a/2", "a/3", "b"])
    expect(topic(page, "a/")).to_be_visible()

    def keys(*names, reach):
        for name in names:
            page.keyboard.press(name)
        expect(reach).to_be_focused()

    keys("Tab", "Tab", "Tab", reach=topic(page, "$SYS/"))
    keys("End", reach=topic(page, "b"))
    keys("ArrowUp", "ArrowRight", reach=topic(page, "a/"))
    expect(topic(page, "3")).to_be_visible()
    keys("ArrowRight", "ArrowDown", "Enter", reach=sheet(page))
    keys("Escape", reach=topic(page, "2"))
    keys("Enter", reach=sheet(page))
    expect(button(page, "Delete")).to_be_visible()
    keys("Tab", "Tab", "Enter", reach=button(page, "Cancel"))
    keys("Escape", reach=button(sheet(page), "Delete"))
    keys("Enter", reach=button(page, "Cancel"))
    keys("Tab", "Enter", reach=topic(page, "3"))
    keys("ArrowLeft", "ArrowLeft", reach=topic(page, "a/"))
    expect(topic(page, "3")).to_be_hidden()


def test_show_more_hands_the_focus_on_and_a_reload_keeps_the_tree(page, broker, connect):
    retain(page, connect(broker), [f"a/{number}" for number in range(100, 250)])
    topic(page, "a/").click()
    topic(page, "Show more").focus()
    page.keyboard.press("Enter")
    expect(topic(page, "200")).to_be_focused()
    topic(page, "230").click()
    expect(sheet(page)).to_contain_text("a/230")
    scrolled = page.evaluate("scrollY")
    page.reload()
    expect(sheet(page)).to_contain_text("a/230")
    expect(topic(page, "230")).to_be_in_viewport()
    assert page.evaluate("scrollY") == scrolled
    search(page, "a/")
    press(page, "Next")
    expect(page.get_by_text(re.compile("51–100 of 150"))).to_be_visible()
