"""Each real client, over each transport that it has, in each version."""

from functools import partial

import pytest

from clients import PROTOCOL_LEVELS, Message, MosquittoCommands, MqttJs, Paho, Process, Route
from harness import Transport

# Longer than a TLS record and than a 16-bit frame length.
LARGE = "größer " * 8000
STRICT_TURNS = "group_defaults = { strategy = 'round_robin', prefetch = 10 }"

COMBINATIONS = [
    pytest.param(kind, scheme, version, id=f"{kind.__name__}-{scheme}-{version}")
    for kind in (Paho, MqttJs, MosquittoCommands)
    for scheme in kind.schemes
    for version in PROTOCOL_LEVELS
]


def check_each_qos(join, publisher):
    subscriber = join("subscriber")
    subscriber.subscribe("qos/+")
    for qos in range(3):
        for text in ("small", LARGE):
            message = Message(f"qos/{qos}", text, qos)
            publisher.publish(message)
            assert subscriber.receive() == message


def check_a_shared_subscription(join, publisher):
    members = [join(f"member-{number}") for number in range(2)]
    for member in members:
        member.subscribe("$share/workers/jobs")
    jobs = [Message("jobs", str(number)) for number in range(4)]
    for job in jobs:
        publisher.publish(job)
    assert sorted(member.receive() for member in members * 2) == jobs


def check_a_retained_message(join, publisher):
    message = Message("state", "on", retain=True)
    publisher.publish(message)
    latecomer = join("latecomer")
    latecomer.subscribe("state")
    assert latecomer.receive() == message


def check_a_will_and_a_resumed_session(join, publisher):
    will = Message("wills", "gone")
    watcher, device = join("watcher"), join("device", persistent=True, will=will)
    watcher.subscribe("wills")
    device.subscribe("orders")
    device.crash()
    assert watcher.receive() == will

    missed = [Message("orders", f"at QoS {qos}", qos) for qos in (1, 2)]
    for message in missed:
        publisher.publish(message)
    returned = join("device", persistent=True)
    assert [returned.receive() for _ in missed] == missed


@pytest.mark.parametrize(("kind", "scheme", "version"), COMBINATIONS)
def test_a_client_can_do_everything(serve, authority, cleanup, kind, scheme, version):
    transport = Transport(scheme, authority)
    broker = serve(transport.listener(), STRICT_TURNS)
    if kind is MqttJs:
        node = Process("node", MqttJs.script)
        cleanup.callback(node.kill)
        kind = partial(MqttJs, node)

    def join(client_id, **options):
        client = kind(Route(broker, transport, version), client_id, **options)
        cleanup.callback(client.close)
        return client

    publisher = join("publisher")
    check_each_qos(join, publisher)
    check_a_shared_subscription(join, publisher)
    check_a_retained_message(join, publisher)
    check_a_will_and_a_resumed_session(join, publisher)
    # paho would fall back to 3.1 by itself.
    spoken = {event["version"] for event in broker.events("connected")}
    assert spoken == {"V" + version.removesuffix(".0").replace(".", "")}
    # A takeover is no fault: mosquitto_pub may be back before its DISCONNECT has been read.
    assert all("0x8E" in event["cause"] for event in broker.events("closed a connection"))
