"""A real Mosquitto is filled, stopped and imported, and its clients go on with divvy.

$MOSQUITTO names another Mosquitto to fill.
"""

import contextlib
import getpass
import os
import socket
import ssl
import struct
import subprocess
import time

import paho.mqtt.client as mqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from harness import PATIENCE, Client, Refused, eventually

HOST = "127.0.0.1"
RETAINED = 3000
QUEUED = 1200
ACL = """
user sensor
topic plant/#
topic up/#
user display
topic read plant/state/#
topic read plant/jobs
topic read plant/end
topic read down/#
user pump-7
topic read plant/pump
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class Server:
    """Any broker, once it listens on `port`."""

    def __init__(self, cleanup, port, *command):
        self.process = subprocess.Popen(command)
        cleanup.callback(self.process.wait, PATIENCE)
        cleanup.callback(self.process.kill)
        eventually(command[0], lambda: self._listens(port))

    def _listens(self, port):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0


class Site:
    """A Mosquitto's folder, as a package lays it out."""

    def __init__(self, folder, cleanup, divvy):
        self.folder, self.cleanup, self.divvy = folder / "mosquitto", cleanup, divvy
        self.conf, self.imported = self.folder / "mosquitto.conf", folder / "divvy"
        (self.folder / "conf.d").mkdir(parents=True)
        self.port = free_ports(1)[0]
        self.conf.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 0\nset_tcp_nodelay true\ninclude_dir {self.folder}/conf.d\n"
        )

    def configure(self, name, text):
        (self.folder / "conf.d" / name).write_text(text, newline="\r\n")

    def add_users(self, *users):
        """Each has its name and a 1 as its password."""
        (file := self.folder / "passwd").touch(0o600)
        for user in users:
            command = ["mosquitto_passwd", "-H", "sha512", "-b", file, user, f"{user}1"]
            subprocess.run(command, check=True)
        return file

    def start(self):
        binary = os.environ.get("MOSQUITTO", "mosquitto")
        self.server = Server(self.cleanup, self.port, binary, "-c", self.conf)

    def move(self):
        """Stops Mosquitto and starts divvy in its place. Returns what the import printed."""
        self.server.stop()
        before = self._snapshot()
        command = [self.divvy, "import", "mosquitto", self.conf, "--to", self.imported]
        report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        print(report)
        assert self._snapshot() == before
        # Nothing may still lean on Mosquitto's files.
        self.folder.rename(self.folder.with_name("gone"))
        with (config := self.imported / "divvy.toml").open("a") as file:
            file.write("[admin]\nbind = '127.0.0.1:0'\n")
        self.server = Server(self.cleanup, self.port, self.divvy, "--config", config)
        return report

    def _snapshot(self):
        files = (file for file in self.folder.rglob("*") if file.is_file())
        return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}

    def connect(self, user=None, client_id="", port=None, version=mqtt.MQTTv311, **options):
        """A client with an id has a persistent session."""
        start = {}
        if version == mqtt.MQTTv5:
            start = {"clean_start": not client_id, "properties": Properties(PacketTypes.CONNECT)}
            start["properties"].SessionExpiryInterval = 3600
        else:
            options["clean_session"] = not client_id
        options.setdefault("login", user and (user, f"{user}1"))
        client = Client(version, client_id=client_id, **options)
        self.cleanup.callback(client.close)
        client.connect(HOST, port or self.port, **start)
        return client


@pytest.fixture
def site(tmp_path, cleanup, divvy):
    return Site(tmp_path, cleanup, divvy)


def receive(client, count):
    messages = (client.receive() for _ in range(count))
    return [(message.topic, message.payload.decode(), message.qos) for message in messages]


def test_clients_go_on_with_nothing_lost(site, authority, cleanup, tmp_path):
    tls_port, hub_port = free_ports(2)
    chain, key = authority.issue("server")
    device = authority.context("pump-7")
    (acl := site.folder / "acl").write_text(ACL)
    passwords = site.add_users("sensor", "display")
    site.configure("10-logins.conf", f"password_file {passwords}\nacl_file {acl}\n")
    site.configure(
        "20-listeners.conf",
        f"listener {site.port} {HOST}\nlistener {tls_port} {HOST}\ncertfile {chain}\n"
        f"keyfile {key}\ncafile {authority.root}\nrequire_certificate true\n"
        "use_identity_as_username true\n",
    )
    site.configure(
        "30-bridge.conf",
        f"connection hub\naddress {HOST}:{hub_port}\nbridge_cafile {authority.root}\n"
        "remote_username sensor\nremote_password sensor1\nrestart_timeout 1\n"
        'topic up/# out 1 "" site/\ntopic down/# in 1 "" site/\n',
    )
    (hub_conf := tmp_path / "hub.conf").write_text(
        f"user {getpass.getuser()}\nlistener {hub_port} {HOST}\ncertfile {chain}\nkeyfile {key}\n"
        f"password_file {passwords}\nmax_queued_messages 0\nset_tcp_nodelay true\n"
        f"persistence true\npersistence_location {tmp_path}/\n"
    )
    at_hub = {"port": hub_port, "tls": authority.context()}
    hub = Server(cleanup, hub_port, "mosquitto", "-c", hub_conf)
    collector = site.connect("display", "collector", **at_hub)
    collector.subscribe("site/up/#")
    site.start()
    sensor = site.connect("sensor")
    sensor.publish("up/first", "linked")
    assert receive(collector, 1) == [("site/up/first", "linked", 1)]
    # Its answer shows that the hub has read the PUBACK before it.
    collector.subscribe("site/up/#")
    collector.close()
    eventually("the bridge's subscription", lambda: crosses_down(site, at_hub))
    hub.stop()

    retained = {f"plant/state/{number}": f"value {number}" for number in range(RETAINED)}
    for topic, value in retained.items():
        sensor.publish(topic, value, retain=True)
    old = site.connect("display", "old")
    old.subscribe("plant/jobs", 1)
    old.subscribe("down/#", 1)
    new = site.connect("display", "new", version=mqtt.MQTTv5)
    (identified := Properties(PacketTypes.SUBSCRIBE)).SubscriptionIdentifier = 300
    new.paho.subscribe("plant/jobs", 2, properties=identified)
    new.answer()
    pump = site.connect(client_id="pump", port=tls_port, tls=device)
    pump.subscribe("plant/pump")
    for client in old, new, pump:
        client.close()
    for number in range(QUEUED):
        sensor.publish("plant/jobs", str(number), qos=2)
    for number in range(100):
        sensor.publish("up/reading", str(number))
    rich = Properties(PacketTypes.PUBLISH)
    rich.UserProperty, rich.MessageExpiryInterval = ("unit", "°C"), 1000
    modern = site.connect("sensor", version=mqtt.MQTTv5)
    modern.paho.publish("plant/jobs", "rich", 1, properties=rich)
    modern.answer()
    sensor.publish("plant/pump", "start")
    sensor.publish("plant/payroll", "secret", retain=True)

    # The hub queues for the bridge's session while the site is down.
    site.server.stop()
    Server(cleanup, hub_port, "mosquitto", "-c", hub_conf)
    site.connect("sensor", **at_hub).publish("site/down/order", "waited")
    report = site.move()
    assert f"{RETAINED + 1} retained messages" in report.replace(",", "")
    assert "max_queued_messages" in report
    assert "sensor1" not in report

    # No one subscribes again.
    sensor = site.connect("sensor")
    sensor.publish("plant/jobs", "after")
    jobs = [str(number) for number in range(QUEUED)]
    got = receive(site.connect("display", "old"), QUEUED + 3)
    got.remove(("down/order", "waited", 1))
    assert got == [("plant/jobs", job, 1) for job in [*jobs, "rich", "after"]]
    new = site.connect("display", "new", version=mqtt.MQTTv5)
    got = [new.receive() for _ in range(QUEUED + 2)]
    by_qos = [[it.payload.decode() for it in got if it.qos == qos] for qos in (2, 1)]
    assert by_qos == [jobs, ["rich", "after"]]
    assert all(it.properties.SubscriptionIdentifier == [300] for it in got)
    properties = next(it.properties for it in got if it.payload == b"rich")
    assert properties.UserProperty == [("unit", "°C")]
    assert 800 < properties.MessageExpiryInterval <= 1000
    pump = site.connect(client_id="pump", port=tls_port, tls=device)
    assert receive(pump, 1) == [("plant/pump", "start", 1)]
    readings = receive(site.connect("display", "collector", **at_hub), 100)
    assert readings == [("site/up/reading", str(number), 1) for number in range(100)]

    display = site.connect("display")
    display.subscribe("plant/#")
    sensor.publish("plant/end", "end")
    *values, last = (display.receive() for _ in range(RETAINED + 1))
    assert {it.topic: it.payload.decode() for it in values if it.retain} == retained
    assert last.topic == "plant/end"
    for login in None, ("display", "wrong"):
        with pytest.raises(Refused):
            site.connect(login=login)
    with pytest.raises(Refused):
        site.connect("sensor", "old")


def crosses_down(site, at_hub):
    display = site.connect("display")
    display.subscribe("down/probe")
    site.connect("sensor", **at_hub).publish("site/down/probe", "", qos=0)
    time.sleep(0.1)
    display.close()
    return not display._messages.empty()


class Raw:
    """An MQTT 3.1.1 client with a persistent session, which answers nothing by itself."""

    def __init__(self, site, client_id):
        self.socket = site.cleanup.enter_context(socket.create_connection((HOST, site.port)))
        self.socket.settimeout(PATIENCE)
        self.send(0x10, text("MQTT") + b"\4\0\0\0" + text(client_id))
        self.has_session = self.read() == (0x20, b"\1\0")

    def send(self, first, body):
        self.socket.sendall(bytes([first, len(body)]) + body)

    def read(self):
        first, size = self.socket.recv(2, socket.MSG_WAITALL)
        return first, self.socket.recv(size, socket.MSG_WAITALL) if size else b""

    def leave(self):
        """Once the broker has read all that was sent."""
        self.send(0xC0, b"")
        assert self.read() == (0xD0, b"")
        self.socket.close()


def text(value):
    return struct.pack(">H", len(value)) + value.encode()


def test_deliveries_that_were_under_way_end_exactly_once(site):
    site.configure(
        "a.conf", f"listener {site.port} {HOST}\nallow_anonymous true\nqueue_qos0_messages true\n"
    )
    site.start()
    taker = Raw(site, "taker")
    taker.send(0x82, b"\0\1" + text("/t") + b"\2")
    taker.read()
    publisher = site.connect()
    for payload in "received", "sent":
        publisher.publish("/t", payload, qos=2)
    (_, received), (_, sent) = taker.read(), taker.read()
    taker.send(0x50, received[4:6])
    assert taker.read() == (0x62, received[4:6])
    taker.leave()
    publisher.publish("/t", "quiet", qos=0)
    publisher.publish("/t", "queued", qos=1)
    giver, unreleased = Raw(site, "giver"), text("/t") + b"\0\7unreleased"
    giver.send(0x34, unreleased)
    assert giver.read() == (0x50, b"\0\7")
    giver.leave()

    site.move()
    giver = Raw(site, "giver")
    giver.send(0x3C, unreleased)
    giver.send(0x62, b"\0\7")
    assert [giver.read(), giver.read()] == [(0x50, b"\0\7"), (0x70, b"\0\7")]
    taker = Raw(site, "taker")
    assert taker.has_session
    assert [taker.read(), taker.read()] == [(0x62, received[4:6]), (0x3C, sent)]
    assert taker.read() == (0x30, text("/t") + b"quiet")
    rest = [taker.read() for _ in range(2)]
    assert [(first, body[6:]) for first, body in rest] == [(0x32, b"queued"), (0x34, b"unreleased")]
    taker.leave()


@pytest.mark.parametrize("names_user", [False, True])
def test_a_certificate_admits_whom_it_did(site, authority, names_user):
    chain, key = authority.issue("server")
    # The intermediate is in the cafile alone, as with Let's Encrypt's cert.pem and chain.pem.
    own, end, intermediate = chain.read_text().partition("-----END CERTIFICATE-----\n")
    (chain := site.folder / "cert.pem").write_text(own + end)
    (cafile := site.folder / "ca.pem").write_text(intermediate + authority.root.read_text())
    site.configure(
        "a.conf",
        f"password_file {site.add_users('display')}\nlistener {site.port} {HOST}\n"
        f"certfile {chain}\nkeyfile {key}\ncafile {cafile}\nrequire_certificate true\n"
        f"use_identity_as_username {str(names_user).lower()}\n",
    )
    named, nameless = authority.context("display"), authority.context("nameless", has_name=False)
    attempts = [
        (tls, user) for tls in (named, nameless, authority.context()) for user in (None, "display")
    ]

    def admits(tls, user):
        try:
            return bool(site.connect(user, tls=tls))
        except (Refused, ConnectionError, ssl.SSLError):
            return False

    site.start()
    before = [admits(*attempt) for attempt in attempts]
    assert before == [names_user, True, False, not names_user, False, False]
    site.move()
    assert [admits(*attempt) for attempt in attempts] == before
