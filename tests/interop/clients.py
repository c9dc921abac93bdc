"""paho, MQTT.js and Mosquitto's commands behind one interface.

Each is made from a `Route`, a client id, and whether it has a persistent session or a will. Every
call waits for its answer, and subscriptions are at QoS 2.
"""

import json
import queue
import socket
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from harness import PATIENCE, SCHEMES, Broker, Client, Transport

PROTOCOL_LEVELS = {"3.1": 3, "3.1.1": 4, "5.0": 5}
SESSION_SECONDS = 600


class Route(NamedTuple):
    broker: Broker
    transport: Transport
    version: str


class Message(NamedTuple):
    topic: str
    text: str
    qos: int = 1
    retain: bool = False


class Process:
    """A child whose lines of output can be waited for."""

    def __init__(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._child = subprocess.Popen(command, encoding="utf-8", bufsize=1, **pipes)
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self._child.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def write(self, line):
        print(line, file=self._child.stdin)

    def read(self):
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, f"{self._child.args} has ended"
        return line

    def kill(self):
        with self._child:
            self._child.kill()
            self._reader.join()


class Paho:
    schemes = SCHEMES

    def __init__(self, route, client_id, persistent=False, will=None):
        level, session, start = PROTOCOL_LEVELS[route.version], {}, {}
        if level < 5:
            session = {"clean_session": not persistent}
        elif persistent:
            start = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}
            start["properties"].SessionExpiryInterval = SESSION_SECONDS
        self._client = Client(
            mqtt.MQTTProtocolVersion(level),
            client_id=client_id,
            **route.transport.paho(),
            **session,
        )
        if will:
            self._client.paho.will_set(*will)
        self._client.connect(route.broker.host, route.broker.port, **start)

    def subscribe(self, topic_filter):
        assert self._client.subscribe(topic_filter, 2) == 2

    def publish(self, message):
        assert not self._client.publish(*message).is_failure

    def receive(self):
        message = self._client.receive()
        return Message(message.topic, message.payload.decode(), message.qos, message.retain)

    def crash(self):
        descriptor = self._client.paho.socket().fileno()
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as connection:
            connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._client.close()


class MqttJs:
    schemes = SCHEMES
    script = Path(__file__).with_name("mqttjs") / "clients.js"

    def __init__(self, node, route, client_id, persistent=False, will=None):
        """`node` is a `Process` that runs `script`."""
        self._node, self._id = node, client_id
        options = {"protocolVersion": PROTOCOL_LEVELS[route.version], "clean": not persistent}
        if route.version == "3.1":
            options["protocolId"] = "MQIsdp"
        if route.version == "5.0" and persistent:
            options["properties"] = {"sessionExpiryInterval": SESSION_SECONDS}
        if authority := route.transport.authority:
            options["ca"] = str(authority.root)
        if will:
            options["will"] = will._asdict() | {"payload": will.text}
        url = f"{route.transport.scheme}://{route.broker.host}:{route.broker.port}"
        self._call("connect", url, options)

    def _call(self, name, *parameters):
        self._node.write(json.dumps([name, self._id, *parameters]))
        return json.loads(self._node.read())

    def subscribe(self, topic_filter):
        self._call("subscribe", topic_filter)

    def publish(self, message):
        self._call("publish", *message)

    def receive(self):
        return Message(*self._call("receive"))

    def crash(self):
        self._call("end", True)

    def close(self):
        self._call("end", False)


class MosquittoCommands:
    """Connects anew for each publish, and when it first subscribes or receives."""

    schemes = ("mqtt", "mqtts")

    def __init__(self, route, client_id, persistent=False, will=None):
        version = {"3.1": "31", "3.1.1": "311", "5.0": "5"}[route.version]
        self._options = ["-h", route.broker.host, "-p", str(route.broker.port), "--nodelay"]
        self._options += ["-V", version, "-i", client_id] + ["-c"] * persistent
        if authority := route.transport.authority:
            self._options += ["--cafile", authority.root]
        if will:
            self._options += ["--will-topic", will.topic, "--will-payload", will.text]
            self._options += ["--will-qos", str(will.qos)] + ["--will-retain"] * will.retain
        self._subscriber = None

    def _listen(self, topic_filter):
        # Only the debugging lines show the SUBACK, and they are not flushed without stdbuf.
        command = ["stdbuf", "-oL", "mosquitto_sub", *self._options, "-d", "-F", "> %t %q %r %p"]
        self._subscriber = Process(*command, "-q", "2", "-t", topic_filter)

    def _read(self, start):
        while not (line := self._subscriber.read()).startswith(start):
            pass
        return line.removeprefix(start).rstrip("\n")

    def subscribe(self, topic_filter):
        self._listen(topic_filter)
        assert self._read("Subscribed") == " (mid: 1): 2"

    def publish(self, message):
        command = ["mosquitto_pub", *self._options, "-t", message.topic, "-m", message.text]
        command += ["-q", str(message.qos)] + ["-r"] * message.retain
        subprocess.run(command, check=True, timeout=PATIENCE)

    def receive(self):
        if not self._subscriber:
            self._listen("it/insists/on/a/filter")
        topic, qos, retain, text = self._read("> ").split(" ", 3)
        return Message(topic, text, int(qos), retain == "1")

    def crash(self):
        if self._subscriber:
            self._subscriber.kill()

    # It has no way to be told to leave but a signal.
    close = crash
