"""The dashboard in headless Chromium, against a live broker. $CHROMIUM names another browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE

from .proxy import ReverseProxy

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


@pytest.fixture(scope="package")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def broker(serve):
    return serve(settings="group_defaults = { max_attempts = 2, retry_delay = '0s' }")


@pytest.fixture
def visit(browser):
    """Opens a link that signs in. A script error, an alert or a breach of the CSP fails the test."""
    contexts, problems = [], []

    def start(link, before=lambda page: None, **options):
        base, token = link.split("#token=")

        def on_console(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                problems.append(message.text)

        def on_request(request):
            if not request.url.startswith((base, "blob:")) or token in request.url:
                problems.append(request.url)

        context = browser.new_context(**options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE * 1000)
        context.on("console", on_console)
        context.on("request", on_request)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page = context.new_page()
        before(page)
        page.goto(link)
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        assert token not in page.url
        return page

    yield start
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(broker, visit):
    return visit(broker.command("dashboard").strip())


@pytest.fixture
def proxy(broker, tmp_path_factory, cleanup):
    proxy = ReverseProxy(tmp_path_factory.mktemp("proxy"), cleanup)
    proxy.start(broker.command("dashboard"))
    return proxy
