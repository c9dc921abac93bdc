"""The wall clock is set under the broker. Only the broker's process sees that."""

import json
import subprocess
import time
from pathlib import Path

import jwt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from harness import Broker, Refused, eventually

DAY = 86400
SECRET = "a secret of at least thirty-two bytes"


class Host:
    """Runs a broker whose wall clock is some days off."""

    def __init__(self, divvy, folder, cleanup):
        self.folder, self.cleanup, self.launcher = folder, cleanup, folder / "divvy"
        source, library = Path(__file__).with_name("shifted_clock.c"), folder / "clock.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        variables = f"LD_PRELOAD='{library}' CLOCK_SHIFT='{folder}/shift'"
        self.launcher.write_text(f"#!/bin/sh\n{variables} exec '{divvy}' \"$@\"\n")
        self.launcher.chmod(0o700)

    def set_clock(self, days):
        (self.folder / "next").write_text(str(days * DAY))
        (self.folder / "next").replace(self.folder / "shift")

    def boot(self, days, settings=""):
        self.set_clock(days)
        broker = Broker(self.launcher, self.folder, settings=settings)
        self.cleanup.callback(broker.stop)
        broker.logged("listening")
        return broker


@pytest.fixture
def host(divvy, tmp_path, cleanup):
    return Host(divvy, tmp_path, cleanup)


def retain_for_a_day(client, topic):
    properties = Properties(PacketTypes.PUBLISH)
    properties.MessageExpiryInterval = DAY
    client.paho.publish(topic, "x", 1, True, properties).wait_for_publish()


def retained(broker):
    messages = json.loads(broker.command("retained", "state/#", "--json"))
    return {message["topic"]: message for message in messages}


@pytest.mark.parametrize("restart", [Broker.restart, Broker.crash_and_restart])
@pytest.mark.parametrize("days", [-2, 2])
def test_a_clock_that_is_put_right_expires_nothing(host, connect, days, restart):
    broker = host.boot(days)
    client = connect(broker)
    retain_for_a_day(client, "state/before")
    host.set_clock(0)
    broker.logged("the wall clock was set")
    retain_for_a_day(client, "state/after")
    restart(broker)

    messages = retained(broker)
    assert messages.keys() == {"state/before", "state/after"}
    for message in messages.values():
        assert round((message["received_at"] / 1000 - time.time()) / DAY) == 0
        assert round((message["expires_at"] / 1000 - time.time()) / DAY) == 1


def test_a_step_just_before_a_stop_expires_nothing(host, connect):
    broker = host.boot(-2)
    retain_for_a_day(connect(broker), "state/a")
    host.set_clock(0)
    broker.restart()
    assert retained(broker).keys() == {"state/a"}


def test_a_run_with_the_clock_behind_expires_nothing_and_downtime_still_counts(host, connect):
    broker = host.boot(0)
    retain_for_a_day(connect(broker), "state/a")
    for days, topics in [(-3000, {"state/a"}), (0, {"state/a"}), (2, set())]:
        broker.logged("listening")
        broker.restart(while_down=lambda days=days: host.set_clock(days))
        assert retained(broker).keys() == topics


def test_tokens_follow_the_wall_clock(host, connect, tmp_path):
    (tmp_path / "secret").write_text(SECRET)
    broker = host.boot(-2, "auth.jwt = { algorithm = 'HS256', key_file = 'secret' }")

    def login(days):
        return "ignored", jwt.encode({"sub": "a", "exp": time.time() + days * DAY}, SECRET)

    expired, valid = (connect(broker, login=login(days)) for days in (-1, 1))
    host.set_clock(0)
    with pytest.raises(Refused, match="Bad user name or password"):
        connect(broker, login=login(-1))
    expired.wait_for_end()
    closed = eventually("the cause", lambda: broker.events("closed a connection"))
    assert ["the token has expired" in event["cause"] for event in closed] == [True]
    assert not valid.publish("t", "x").is_failure
