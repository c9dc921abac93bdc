"""What an operator does in the dashboard, and the traffic that gives it something to show."""

import contextlib
import json
import re
import signal
import threading
from urllib.parse import parse_qs, urlencode

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from playwright.sync_api import expect

JOBS = "$share/workers/jobs/#"


def go(page, view, **query):
    page.goto(f"{page.url.split('#')[0]}#/{view}?{urlencode(query)}")


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).click()


def open_tab(page, title):
    page.get_by_role("link", name=re.compile(f"^{title}")).click()


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def press(scope, name):
    button(scope, name).click()


def confirm(page, question):
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(question)
    dialog.get_by_role("button").last.click()


def fill_in(page, opener, fields):
    press(page, opener)
    for label, text in fields.items():
        page.get_by_role("dialog").get_by_role("textbox", name=label, exact=True).fill(text)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.wait_for_url(lambda url: parse_qs(url.partition("?")[2]).get("search", [""]) == [text])


def tile(page, label):
    return page.locator(".tile", has=page.get_by_text(label, exact=True))


def figure(page, label):
    return tile(page, label).locator(".figure")


def rows(page):
    return page.locator(".messages li")


def sheet(page):
    return page.get_by_role("region", name="Message", exact=True)


def topic(page, start):
    return page.get_by_role("treeitem").filter(has_text=re.compile(f"^{re.escape(start)}"))


def group_of(broker):
    return json.loads(broker.command("groups", "--search", JOBS, "--json"))[0]


def properties(packet, **values):
    made = Properties(packet)
    for name, value in values.items():
        setattr(made, name, value)
    return made


def publish_all(client, messages, retain=False):
    """Takes pairs of a topic and a payload, and does not wait between them."""
    sent = [client.paho.publish(topic, payload, 1, retain) for topic, payload in messages]
    for _ in sent:
        assert not client.answer().is_failure


def add_jobs(broker, connect, payloads):
    broker.command("groups", "add", JOBS)
    publish_all(connect(broker), [("jobs/a", payload) for payload in payloads])


def answer_jobs(broker, connect, payloads, verb, detail):
    """A worker answers each of some new jobs with `fail` or `retry`, and leaves."""
    add_jobs(broker, connect, payloads)
    worker = connect(broker)
    explicit = properties(PacketTypes.SUBSCRIBE, UserProperty=("divvy-ack", "explicit"))
    worker.paho.subscribe(JOBS, 1, properties=explicit)
    worker.answer()
    for _ in payloads:
        token = dict(worker.receive().properties.UserProperty)["divvy-job"]
        worker.publish(f"$job/{token}/{verb}", detail)
    worker.close()


def add_dead_letters(broker, connect, payloads):
    answer_jobs(broker, connect, payloads, "fail", "no such order")


def add_user(broker, name):
    """Returns its login."""
    added = broker.command("users", "add", name, "--generate", "--json")
    return name, json.loads(added)["password"]


def add_bridge(broker, port, rule):
    with broker.config.open("a") as config:
        config.write(f"[[bridge]]\nname = 'cloud'\nurl = '127.0.0.1:{port}'\nkeep_alive = '42s'\n")
        config.write(f"out = [{{ filter = '{rule}' }}]\n")
    broker.reload()


@contextlib.contextmanager
def stream(client, payload, per_second=20, **options):
    """Publishes jobs meanwhile."""
    is_over = threading.Event()

    def run():
        while not is_over.wait(1 / per_second):
            client.paho.publish("jobs/a", payload, 1, **options)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


@contextlib.contextmanager
def frozen(broker):
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)
