"""Each example worker, and `divvy work`, loses no job when it is killed in mid-backlog."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import PATIENCE, eventually

ROOT = Path(__file__).parents[2]
GROUP = "$share/workers/jobs/#"
JOBS = 1000
# Workers print their jobs. With this much in each, one whose output is not read soon blocks in the
# middle of a job. A line is still short enough for a pipe to take it whole.
PADDING = "." * 2000


@pytest.fixture(params=["worker.py", "worker_aiomqtt.py", "worker.mjs", "divvy work"])
def hire(request, divvy, tmp_path, cleanup):
    def command(broker):
        if request.param == "divvy work":
            address = f"{broker.host}:{broker.port}"
            script = 'read -r job; echo "working on $job"'
            return [divvy, "work", "-b", address, "-j", "4", GROUP, "--", "sh", "-c", script]
        if request.param.endswith(".py"):
            return [sys.executable, ROOT / "examples" / request.param]
        return ["node", shutil.copy(ROOT / "examples" / request.param, tmp_path)]

    def hire(broker):
        environment = {**os.environ, "MQTT_HOST": broker.host, "MQTT_PORT": str(broker.port)}
        worker = subprocess.Popen(command(broker), env=environment, stdout=subprocess.PIPE)
        cleanup.enter_context(worker)
        cleanup.callback(worker.kill)
        return worker

    (tmp_path / "node_modules").symlink_to(ROOT / "tests/interop/mqttjs/node_modules")
    return hire


def finished(lines):
    return {int(line.split()[2]) for line in lines if line.endswith(b".\n")}


def test_no_job_is_lost(serve, connect, hire):
    broker = serve(settings="[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true")
    publisher = connect(broker)
    for number in range(JOBS):
        assert not publisher.publish("jobs/a", f"{number} {PADDING}").is_failure

    def group():
        return json.loads(broker.command("groups", "show", GROUP, "--json"))

    first = hire(broker)
    lines = []

    def read_some():
        lines.extend(first.stdout.readline() for _ in range(100))

    reader = threading.Thread(target=read_some)
    reader.start()
    reader.join(PATIENCE)
    eventually("it to block", lambda: 0 < group()["completed"] == group()["completed"])
    # Only what it has printed by now counts: the commands of `divvy work` outlive it.
    first.kill()
    first.wait(PATIENCE)
    os.set_blocking(first.stdout.fileno(), False)
    lines += (first.stdout.read1(1 << 20) or b"").splitlines(keepends=True)
    first.stdout.close()
    assert 0 < len(finished(lines)) < JOBS / 2

    second = hire(broker)
    reader = threading.Thread(target=lines.extend, args=[second.stdout])
    reader.start()
    for _ in range(JOBS // 100):
        goal = min(group()["completed"] + 100, JOBS)
        eventually("more jobs to be done", lambda goal=goal: group()["completed"] >= goal)
    second.kill()
    reader.join(PATIENCE)
    assert set(range(JOBS)) - finished(lines) == set()
    assert [group()[count] for count in ("backlog", "in_flight", "dead")] == [0, 0, 0]
