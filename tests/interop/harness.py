"""The divvy binary as a child process, and paho clients for it."""

import json
import queue
import signal
import subprocess
import time
from pathlib import Path

import paho.mqtt.client as mqtt

# How long to wait for something that must happen. Only a failing test waits this long.
PATIENCE = 20

SCHEMES = ("mqtt", "mqtts", "ws", "wss")


def eventually(what, attempt):
    """Repeats `attempt` until it gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (outcome := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return outcome


class Transport:
    """What a listener and its clients need for one of the `SCHEMES`."""

    def __init__(self, scheme, authority):
        self.scheme = scheme
        self.websocket = scheme in ("ws", "wss")
        self.authority = authority if scheme in ("mqtts", "wss") else None

    def listener(self):
        tls = self.authority.listener() if self.authority else ""
        return f"websocket = {str(self.websocket).lower()}\n{tls}"

    def paho(self):
        return {"websocket": self.websocket, "tls": self.authority and self.authority.context()}


class Broker:
    """Serves from `folder`, with one listener on a free port. `listener` holds its other keys."""

    def __init__(self, binary, folder: Path, listener="", settings="", host="127.0.0.1"):
        self.binary = binary
        self.host = host
        self.config = folder / "divvy.toml"
        self.log = folder / "log"
        bind = f"[{host}]:0" if ":" in host else f"{host}:0"
        self.config.write_text(
            "data_dir = 'data'\n"
            "admin.bind = '127.0.0.1:0'\n"
            "log = { level = 'debug', format = 'json' }\n"
            f"{settings}\n[[listener]]\nbind = '{bind}'\n{listener}\n"
        )
        self._start()

    def _start(self):
        with self.log.open("w") as log:
            command = [self.binary, "serve", "--config", self.config]
            self.process = subprocess.Popen(command, stderr=log)

    def restart(self, while_down=lambda: None):
        """SIGTERM. It comes back on another port."""
        self.stop()
        while_down()
        self._start()

    def crash_and_restart(self):
        """SIGKILL. It comes back on another port."""
        self.process.kill()
        self.process.wait(PATIENCE)
        self._start()

    @property
    def port(self):
        return int(self.logged("listening")["address"].rpartition(":")[2])

    def events(self, message):
        assert self.process.poll() is None, self.log.read_text()
        complete_lines = self.log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in complete_lines if line.startswith("{"))
        return [event for event in events if event["message"] == message]

    def logged(self, message):
        """Waits for the first event with this message."""
        return eventually(message, lambda: self.events(message))[0]

    def command(self, *arguments):
        """Runs one of the operator's commands, and returns what it prints."""
        self.logged("listening")
        command = [self.binary, *arguments, "--config", self.config]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def reload(self):
        earlier = len(self.events("reloaded"))
        self.process.send_signal(signal.SIGHUP)
        eventually("the reload", lambda: len(self.events("reloaded")) > earlier)

    def stop(self):
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0
        finally:
            self.process.kill()
            print(self.log.read_text())


class Refused(Exception):
    """Holds the name of the CONNACK's reason code."""


class Client:
    """An unmodified paho client whose calls wait for their answers."""

    def __init__(self, version=mqtt.MQTTv5, websocket=False, tls=None, login=None, **paho):
        self.paho = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2,
            protocol=version,
            transport="websockets" if websocket else "tcp",
            reconnect_on_failure=False,
            **paho,
        )
        if tls:
            self.paho.tls_set_context(tls)
        if login:
            self.paho.username_pw_set(*login)
        self._answers, self._messages, self._endings = (queue.Queue() for _ in range(3))
        self.paho.on_connect = self.paho.on_subscribe = self.paho.on_publish = self._on_answer
        self.paho.on_message = lambda _client, _data, message: self._messages.put(message)
        self.paho.on_disconnect = self._on_disconnect

    def _on_answer(self, _client, _data, _flags_or_id, reason, _properties):
        self._answers.put(reason)

    def _on_disconnect(self, _client, _data, _flags, reason, _properties):
        self._endings.put(reason)
        self._answers.put(None)

    def answer(self):
        if (answer := self._answers.get(timeout=PATIENCE)) is None:
            raise ConnectionError("the connection ended")
        return answer

    def connect(self, host, port, **options):
        self.paho.connect_timeout = PATIENCE
        self.paho.connect(host, port, **options)
        self.paho.loop_start()
        if (reason := self.answer()).is_failure:
            raise Refused(str(reason))

    def subscribe(self, topic_filter, qos=1):
        self.paho.subscribe(topic_filter, qos)
        return self.answer()[0]

    def publish(self, topic, payload, qos=1, retain=False):
        self.paho.publish(topic, payload, qos, retain)
        return self.answer()

    def receive(self):
        return self._messages.get(timeout=PATIENCE)

    def wait_for_end(self):
        self._endings.get(timeout=PATIENCE)

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


def assert_round_trip(client, topic="echo"):
    """Each QoS, with payloads smaller and larger than a TLS record or a 16-bit frame length."""
    assert not client.subscribe(f"$share/workers/{topic}", 2).is_failure
    for qos, payload in enumerate([b"small", bytes(range(256)) * 20, b"large" * 30_000]):
        assert not client.publish(topic, payload, qos).is_failure
        message = client.receive()
        assert (message.qos, message.payload) == (qos, payload)
