"""Bridges between divvy and Mosquitto, in either role."""

import contextlib
import json
import socket
import subprocess
import threading

import pytest

from harness import PATIENCE, eventually

COUNT = 10_000


class Mosquitto:
    """Serves on a free port, and drops nothing that it has queued."""

    host = "127.0.0.1"

    def __init__(self, folder, settings):
        with socket.create_server((self.host, 0)) as probe:
            self.port = probe.getsockname()[1]
        config = folder / "mosquitto.conf"
        config.write_text(
            f"listener {self.port} {self.host}\nallow_anonymous true\nmax_queued_messages 0\n"
            f"set_tcp_nodelay true\n{settings}\n"
        )
        self.process = subprocess.Popen(["mosquitto", "-c", config])

    def is_listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait(PATIENCE)


@pytest.fixture
def mosquitto(tmp_path, cleanup):
    def start(settings=""):
        broker = Mosquitto(tmp_path, settings)
        cleanup.callback(broker.stop)
        eventually("Mosquitto", broker.is_listening)
        return broker

    return start


class Wire:
    """Relays to `target` within an allowance of bytes. Past it, whatever is sent vanishes."""

    def __init__(self, target):
        self._target = (target.host, target.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._allowance = float("inf")
        self._lock = threading.Lock()
        self.has_failed = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(self._target)
                with self._lock:
                    self._sockets += [near, far]
                    for ends in (near, far), (far, near):
                        ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                with self._lock:
                    self._allowance -= len(data)
                    if self._allowance < 0:
                        self.has_failed.set()
                        return
                sink.sendall(data)

    def reset(self, allowance=float("inf")):
        """Cuts the connections that there are."""
        with self._lock:
            while self._sockets:
                with self._sockets.pop() as end, contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            self._allowance = allowance
            self.has_failed.clear()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()


def bridge_to(port, keys):
    return f"[[bridge]]\nname = 'hub'\nurl = 'mqtt://127.0.0.1:{port}'\n{keys}"


def status_of(edge):
    return json.loads(edge.command("status", "--json"))["bridges"][0]


def await_state(edge, state):
    eventually(state, lambda: status_of(edge)["state"] == state)


def first_deliveries(subscriber):
    numbers = {}
    while len(numbers) < COUNT:
        numbers.setdefault(int(subscriber.receive().payload))
    return list(numbers)


def assert_no_echo(connect, one, other):
    """An echo of one round would arrive before the message of the next."""
    sides = [connect(one), connect(other)]
    for side in sides:
        side.subscribe("both/#")
    for number in range(6):
        sides[number % 2].publish("both/ways", number, retain=True)
        assert [int(side.receive().payload) for side in sides] == [number, number]
    for broker in one, other:
        late = connect(broker)
        late.subscribe("both/#")
        assert late.receive().payload == b"5"


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("direction", ["out", "in"])
def test_messages_cross_in_order_despite_a_cut_link_and_a_crash(
    serve, connect, mosquitto, cleanup, protocol, direction
):
    hub = mosquitto()
    wire = cleanup.enter_context(contextlib.closing(Wire(hub)))
    rules = (
        f"protocol = '{protocol}'\n"
        "out = [{ filter = 'out', remote_prefix = 'site/' }]\n"
        "in = [{ filter = 'in', remote_prefix = 'site/' }]\n"
        "[[group]]\nname = '$queue'\nfilter = 'in'\nkeep = true"
    )
    edge = serve(settings=bridge_to(wire.port, rules))
    subscriber = connect(hub)
    subscriber.subscribe("site/out")
    await_state(edge, "connected")

    wire.reset(allowance=0)
    source, topic, tally = (
        (edge, "out", "sent") if direction == "out" else (hub, "site/in", "received")
    )
    command = ["mosquitto_pub", "-h", source.host, "-p", str(source.port), "-t", topic, "-q", "1"]
    lines = "".join(f"{number}\n" for number in range(COUNT))
    subprocess.run([*command, "-l"], input=lines, text=True, check=True, timeout=60)

    # Both the cut and the crash come in the middle of the stream.
    for _ in range(2):
        wire.reset(allowance=70_000)
        assert wire.has_failed.wait(PATIENCE)
    assert eventually("progress", lambda: status_of(edge)[tally]) < COUNT
    edge.crash_and_restart()
    wire.reset()

    if direction == "in":
        subscriber = connect(edge)
        subscriber.subscribe("$queue/in")
    assert first_deliveries(subscriber) == list(range(COUNT))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_two_way_rule_to_mosquitto_does_not_loop(serve, connect, mosquitto, protocol):
    hub = mosquitto()
    rule = "[{ filter = 'both/#', qos = 2 }]"
    edge = serve(
        settings=bridge_to(hub.port, f"protocol = '{protocol}'\nout = {rule}\nin = {rule}")
    )
    await_state(edge, "connected")
    assert_no_echo(connect, edge, hub)


@pytest.mark.parametrize("protocol", ["mqttv31", "mqttv311", "mqttv50"])
def test_a_mosquitto_bridge_into_divvy_does_not_loop(serve, connect, mosquitto, protocol):
    hub = serve()
    edge = mosquitto(
        f"connection hub\naddress {hub.host}:{hub.port}\nbridge_protocol_version {protocol}\n"
        "remote_clientid edge\ntopic both/# both 1"
    )

    def is_subscribed():
        clients = json.loads(hub.command("clients", "--json"))
        return any(client["subscriptions"] for client in clients)

    eventually("the bridge", is_subscribed)
    assert_no_echo(connect, edge, hub)


def test_a_wrong_password_shows_in_the_status_and_a_reload_mends_it(serve, mosquitto, tmp_path):
    passwords, secret = tmp_path / "passwd", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "site", "right-one"], check=True)
    hub = mosquitto(f"user root\npassword_file {passwords}")
    secret.write_text("wrong-one\n")
    keys = f"username = 'site'\npassword_file = '{secret}'\nout = [{{ filter = '#' }}]"
    edge = serve(settings=bridge_to(hub.port, keys))
    await_state(edge, "disconnected")
    assert "the broker refused the connection" in edge.command("status")

    secret.write_text("right-one\n")
    edge.reload()
    await_state(edge, "connected")
    assert "-one" not in edge.log.read_text()
