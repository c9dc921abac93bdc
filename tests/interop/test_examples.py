"""The publisher and the worker in examples/, which the docs show."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from clients import Process
from harness import PATIENCE, eventually

ROOT = Path(__file__).parents[2]
GROUP = "$share/workers/jobs/#"
KEPT = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n"
# paho looks at its keep-alive once a second, so a shorter one would leave it little slack.
KEEP_ALIVE = 4


@pytest.fixture
def start(serve, monkeypatch):
    """Starts a broker that the examples will find."""

    def start(settings=KEPT):
        broker = serve(settings=settings)
        monkeypatch.setenv("MQTT_HOST", broker.host)
        monkeypatch.setenv("MQTT_PORT", str(broker.port))
        return broker

    return start


@pytest.fixture
def hire(cleanup):
    """Starts a worker whose jobs last until it is told `done` or `fail`."""

    def hire(script="tests/interop/steered_worker.py"):
        worker = Process(sys.executable, ROOT / script, str(KEEP_ALIVE))
        cleanup.callback(worker.kill)
        expect_subscribed(worker)
        return worker

    return hire


def expect_subscribed(worker):
    assert worker.read() == "Granted QoS 1\n"


def publish(*jobs):
    command = [sys.executable, ROOT / "examples/publisher.py", *jobs]
    return subprocess.run(command, check=False, capture_output=True, text=True, timeout=PATIENCE)


def group(broker):
    return json.loads(broker.command("groups", "show", GROUP, "--json"))


def expect_no_jobs_left(broker, dead=0):
    def counts():
        shown = group(broker)
        return shown["backlog"], shown["in_flight"], shown["dead"]

    eventually("the jobs to be gone", lambda: counts() == (0, 0, dead))


@pytest.mark.parametrize("name", ["worker.py", "publisher.py"])
def test_the_docs_show_the_file(name):
    page = (ROOT / "docs/shared-subscriptions.md").read_text()
    assert f"```python\n{(ROOT / 'examples' / name).read_text()}```" in page


def test_the_worker_does_what_the_publisher_sends(start, hire):
    broker = start("")
    worker = hire("examples/worker.py")
    assert publish("a", "b").returncode == 0
    assert [worker.read(), worker.read()] == ["working on a\n", "working on b\n"]
    expect_no_jobs_left(broker)


def test_the_publisher_reports_a_full_group(start):
    broker = start(f"limits.hold_timeout = '10ms'\n{KEPT}max_backlog = 2000")
    outcome = publish(*(str(number) * 500 for number in range(10)))
    assert outcome.returncode == 1
    assert "Quota exceeded" in outcome.stderr
    assert 0 < outcome.stdout.count("accepted") == group(broker)["backlog"] < 10


def test_the_publisher_reports_a_job_that_no_group_collects(start):
    start("")
    outcome = publish("a")
    assert outcome.returncode == 1
    assert "No matching subscribers" in outcome.stderr


def test_a_job_may_outlast_the_keep_alive(start, hire):
    broker = start()
    worker = hire()
    publish("long")
    assert worker.read() == "long\n"
    # The job lasts until the broker has dropped a silent client with the same keep-alive.
    with socket.create_connection((broker.host, broker.port), PATIENCE) as silent:
        silent.sendall(b"\x10\x12\0\x04MQTT\x04\x02\0%c\0\x06silent" % KEEP_ALIVE)
        assert silent.makefile("rb").read() == b"\x20\x02\0\0"
    worker.write("done")
    publish("next")
    assert worker.read() == "next\n"


def test_the_job_of_a_killed_worker_goes_to_another(start, hire):
    broker = start()
    first = hire()
    publish("a")
    assert first.read() == "a\n"
    first.kill()
    second = hire()
    assert second.read() == "a\n"
    second.write("done")
    expect_no_jobs_left(broker)


def test_a_job_is_answered_on_a_later_connection(start, hire):
    broker = start()
    worker = hire()
    publish("a")
    assert worker.read() == "a\n"
    broker.command("groups", "pause", GROUP)
    broker.command("clients", "kick", broker.logged("connected")["client"])
    expect_subscribed(worker)
    assert group(broker)["backlog"] == 1
    worker.write("done")
    expect_no_jobs_left(broker)


def test_a_job_that_fails_is_retried_until_its_attempts_are_used_up(start, hire):
    broker = start(f"{KEPT}max_attempts = 2")
    worker = hire()
    publish("good", "bad")
    assert worker.read() == "good\n"
    worker.write("done")
    for _ in range(2):
        assert worker.read() == "bad\n"
        worker.write("fail")
    expect_no_jobs_left(broker, dead=1)


def test_the_first_example_of_the_readme_runs(start, divvy):
    broker = start("")
    example = (ROOT / "README.md").read_text().split("```sh\n")[2].partition("```")[0]
    # The example uses the default address, and this broker has another.
    example = example.replace("divvy work", '"$DIVVY" work -b "$BROKER"')
    example = example.replace("divvy spout", '"$DIVVY" spout -b "$BROKER"')
    environment = {**os.environ, "DIVVY": str(divvy), "BROKER": f"{broker.host}:{broker.port}"}
    shell = subprocess.Popen(
        ["bash", "-c", f"{example}read -r; kill $(jobs -p); wait"],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        eventually("the workers", lambda: len(broker.events("connected")) >= 12)
        eventually("the jobs", lambda: group(broker)["completed"] == 9)
    finally:
        output, _ = shell.communicate("\n", PATIENCE)
    assert sorted(line.split()[-1] for line in output.splitlines()) == list("123456789")
