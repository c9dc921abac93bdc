"""What follows the lead of a cluster, with real NATS servers."""

import json
import shutil
import socket

import paho.mqtt.client as mqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from cluster import within_patience
from harness import PATIENCE, Client, Refused

JOBS, FAILING = "$share/g/jobs", "$share/g/failing"
SETTINGS = "[[group]]\nname = 'g'\nmax_attempts = 1"


def packet(first_byte, *parts):
    body = b"".join(parts)
    return bytes([first_byte, len(body)]) + body


def string(text):
    return len(text).to_bytes(2, "big") + text.encode()


def converse(machine, login, request, has_session):
    """Connects with MQTT 3.1.1 and a lasting session, and returns the answer to one packet."""
    with socket.create_connection((machine.host, machine.port), PATIENCE) as connection:
        answers = connection.makefile("rb")
        names = map(string, ["sender", *login])
        connection.sendall(packet(0x10, string("MQTT"), b"\x04\xc0\0\0", *names))
        assert answers.read(4) == packet(0x20, bytes([has_session, 0]))
        connection.sendall(request)
        return answers.read(4)


def test_every_kind_of_state_reaches_a_node_that_rebuilds_from_a_trimmed_stream(
    cluster, connect, cleanup
):
    cluster = cluster(SETTINGS, "trim_size = '256KiB'")
    old = cluster.recover()
    new, absent = cluster.others(old)
    for machine in (new, absent):
        machine.divvy.kill()
    shutil.rmtree(new.data)

    login = ("pump", old.command("users", "add", "pump", "--generate").strip())
    old.command("bans", "add", "--client", "banned")
    for group in (JOBS, FAILING):
        old.command("groups", "add", group)
    sleeper = {"version": mqtt.MQTTv311, "client_id": "sleeper", "clean_session": False}
    client = connect(old, login=login, **sleeper)
    client.subscribe("gone")
    client.close()

    publisher = connect(old, login=login)
    publisher.publish("state", "kept", retain=True)
    publisher.publish("$delayed/3600/jobs", "much later")
    publisher.publish("failing", "poison")
    worker = connect(old, login=login, manual_ack=True)
    worker.subscribe(FAILING)
    worker.receive()
    worker.paho.socket().shutdown(socket.SHUT_RDWR)
    within_patience("a dead letter", lambda: "poison" in old.command("groups", "dead", FAILING))
    exactly_once = (string("jobs"), b"\0\1", b"once")
    assert converse(old, login, packet(0x34, *exactly_once), False) == packet(0x50, b"\0\1")
    device = Client(login=login, client_id="device")
    cleanup.callback(device.close)
    device.paho.will_set("gone", "device", qos=1)
    lasting = Properties(PacketTypes.CONNECT)
    lasting.SessionExpiryInterval = 600
    device.connect(old.host, old.port, keepalive=600, properties=lasting)

    def is_trimmed():
        publisher.publish("filler", bytes(100_000), retain=True)
        return old.metric("cluster_trims_total")

    within_patience("a trim", is_trimmed)
    publisher.publish("$delayed/2/jobs", "later")
    old.divvy.kill()
    new.divvy.start()
    assert cluster.leader() is new
    assert new.metric("cluster_rebuilds_total") == 1

    with pytest.raises(Refused, match="Banned"):
        connect(new, login=login, client_id="banned")
    assert connect(new, login=login, **sleeper).receive().payload == b"device"
    assert "poison" in new.command("groups", "dead", FAILING)
    assert "much later" in new.get("/api/v1/scheduled")[1]
    assert converse(new, login, packet(0x3C, *exactly_once), True) == packet(0x50, b"\0\1")
    assert converse(new, login, packet(0x62, b"\0\1"), True) == packet(0x70, b"\0\1")
    worker = connect(new, login=login)
    worker.subscribe(JOBS)
    assert [worker.receive().payload for _ in range(2)] == [b"once", b"later"]
    worker.subscribe("state")
    assert worker.receive().payload == b"kept"


def test_a_standby_takes_the_stored_tokens_and_a_backup_seeds_a_new_cluster(cluster, connect):
    cluster = cluster()
    leader = cluster.recover()
    standby, other = cluster.others(leader)

    def status(token, path="/api/v1/cluster", method="GET"):
        return standby.get(path, token, method)[0]

    assert status("wrong") == 401
    wall = leader.command("tokens", "add", "wall", "--role", "read").strip()
    hiring = leader.command("tokens", "add", "hiring", "--role", "users").strip()
    within_patience("the tokens", lambda: status(hiring) == 403)
    assert status(wall) == 200
    assert json.loads(standby.get("/api/v1/whoami", wall)[1])["role"] == "read"
    assert status(wall, "/api/v1/cluster/handover", "POST") == 403
    assert status(wall, "/api/v1/reload", "POST") == 403
    assert [status(it, "/api/v1/status") for it in (wall, "wrong")] == [200, 401]
    leader.command("tokens", "remove", "wall")
    within_patience("the removal", lambda: status(wall) == 401)

    leader.command("groups", "add", JOBS)
    connect(leader, login=cluster.login).publish("jobs", "saved")
    leader.command("backup", leader.folder / "backup")
    for machine in cluster.machines:
        machine.divvy.kill()
        shutil.rmtree(machine.data)
        machine.nats.kill()
        shutil.rmtree(machine.nats_data)
        machine.nats.start()
    (leader.folder / "backup").rename(other.data)
    other.command("cluster", "seed")
    standby.divvy.start()
    worker = connect(cluster.leader(), login=cluster.login)
    worker.subscribe(JOBS)
    assert worker.receive().payload == b"saved"
