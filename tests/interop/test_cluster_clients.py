"""Clients of a cluster's standbys, which carry them to the leader.

Most tests share one of two clusters. Each finds it whole, and keeps to its own topics and addresses.
"""

import contextlib
import json
import os
import re
import socket
import ssl
import threading
import time
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from cluster import LINK_PORT, STEADY, Cluster, Program, replace_in, within_patience
from harness import PATIENCE, Client, Refused, assert_round_trip

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")

MANUAL = Path(__file__).parents[2] / "docs/cluster.md"
# Clients may connect from any address of this network.
OWN_NETWORK = "192.0.2"
TLS_PORT, WS_PORT, WSS_PORT, PROXIED_PORT = 8883, 8080, 8443, 8884
RETRY_DELAY = 10
# No keep-alive and no limit ends a wait before a test's patience does.
SETTINGS = f"""
[admin]
bind = '0.0.0.0:9883'
allow_unencrypted = true
[limits]
connect_timeout = '10m'
hold_timeout = '10m'
[[group]]
name = 'full'
filter = 'full'
keep = true
max_backlog = '1KiB'
[[group]]
name = 'g'
filter = 'retried'
keep = true
ack = 'explicit'
retry_delay = '{RETRY_DELAY}s'
"""
KEEP_ALIVE = 600


class Device(Client):
    """Its `begin` does not wait for the CONNACK."""

    def begin(self, host, port, **options):
        self.paho.connect(host, port, KEEP_ALIVE, **options)
        # Over WebSocket, paho 2.2 never sends the rest of a frame that the kernel took in part.
        with self._socket() as own:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 200_000)
        self.paho.loop_start()
        return self

    def await_admission(self):
        if (reason := self.answer()).is_failure:
            raise Refused(str(reason))
        return self

    def ending(self):
        return self._endings.get(timeout=PATIENCE)

    def _socket(self):
        return socket.fromfd(self.paho.socket().fileno(), socket.AF_INET, socket.SOCK_STREAM)

    @property
    def address(self):
        with self._socket() as own:
            return "{}:{}".format(*own.getsockname())


class Site:
    """A whole cluster as one test finds it, and that test's clients."""

    def __init__(self, cluster, cleanup):
        self.cluster, self._cleanup = cluster, cleanup
        cleanup.enter_context(cluster.router.entered())
        self.leader = cluster.recover()
        self.standby, self.third = cluster.others(self.leader)

    def dial(self, machine, port=1883, source="", will=None, lasting=False, **options):
        """`will` is a topic. Without `login`, the user is the one that may do everything."""
        device = Device(**{"login": self.cluster.login, **options})
        self._cleanup.callback(device.close)
        if will:
            device.paho.will_set(will, "gone", qos=1)
        session = {}
        if lasting:
            session = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}
            session["properties"].SessionExpiryInterval = 600
        return device.begin(machine.host, port, bind_address=source, **session)

    def connect(self, *arguments, **options):
        return self.dial(*arguments, **options).await_admission()

    def row_of(self, client_id):
        """What the leader knows of a client."""
        return json.loads(self.leader.get(f"/api/v1/client?id={client_id}")[1])

    def put_behind_haproxy(self, config, folder):
        """It runs on the router, and is reached as a machine is."""
        (folder / "haproxy.cfg").write_text(f"global\n maxconn 100\n{config}")
        command = ["haproxy", "-db", "-f", folder / "haproxy.cfg"]
        haproxy = Program(self.cluster.router, folder / "haproxy.log", *command)
        self._cleanup.callback(haproxy.kill)
        haproxy.start()
        haproxy.host = "127.0.0.1"

        def listens():
            assert haproxy.is_running, haproxy.log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex((haproxy.host, 1883)) == 0

        within_patience("HAProxy", listens)
        return haproxy


@pytest.fixture(scope="module")
def steady_cluster(divvy, tmp_path_factory, authority):
    """It has every kind of listener, and an ACL that gives each certificate one topic."""
    tls = authority.listener(mutual=True).replace(" }", ", crl = 'devices.crl' }")
    listeners = {
        TLS_PORT: tls,
        WS_PORT: "websocket = true",
        WSS_PORT: f"{tls}websocket = true",
        PROXIED_PORT: f"{tls}proxy_protocol = true",
    }
    tables = (f"[[listener]]\nbind = '0.0.0.0:{port}'\n{it}\n" for port, it in listeners.items())
    folder = tmp_path_factory.mktemp("steady")
    with contextlib.closing(Cluster(divvy, folder, SETTINGS + "".join(tables), STEADY)) as cluster:
        cluster.router.run(f"ip route add local {OWN_NETWORK}.0/24 dev lo")
        for machine in cluster.machines:
            replace_in(machine.config, "[auth]\n", "[auth]\nacl_file = 'acl'\n")
            acl = "user app\ntopic #\ntopic deny home/another\npattern home/%u\n"
            (machine.folder / "acl").write_text(acl)
            (machine.folder / "devices.crl").write_bytes(authority.revoke())
        yield cluster


@pytest.fixture(scope="module")
def electing_cluster(divvy, tmp_path_factory):
    """With twice the default timeout, so that a busy machine is not taken for a dead one."""
    folder = tmp_path_factory.mktemp("electing")
    with contextlib.closing(Cluster(divvy, folder, SETTINGS, "election_timeout = '2s'")) as cluster:
        yield cluster


@pytest.fixture
def steady(steady_cluster, cleanup):
    return Site(steady_cluster, cleanup)


@pytest.fixture
def electing(electing_cluster, cleanup):
    return Site(electing_cluster, cleanup)


def certified(authority, user):
    """A client's options. The listeners' certificate is not for the machines' addresses."""
    context = authority.context(user)
    context.check_hostname = False
    return {"tls": context, "login": None}


def test_a_session_is_taken_over_from_node_to_node(steady):
    publisher = steady.connect(steady.third)
    holder = steady.connect(steady.standby, client_id="mover", lasting=True, manual_ack=True)
    holder.subscribe("moves")
    publisher.publish("moves", "unanswered")
    assert not holder.receive().dup
    for machine in (steady.third, steady.leader, steady.standby):
        taker = steady.connect(machine, client_id="mover", lasting=True, manual_ack=True)
        assert holder.ending() == "Session taken over"
        again = taker.receive()
        assert (again.payload, again.dup) == (b"unanswered", True)
        assert steady.row_of("mover")["connection"]["node"] == machine.name
        holder = taker


def test_a_handover_tells_every_client_that_the_server_shuts_down(steady):
    machines = steady.cluster.machines
    devices = [steady.connect(it, client_id=f"at-{it.name}", lasting=True) for it in machines]
    for device in devices:
        device.subscribe("news")
    old = steady.connect(steady.third, version=mqtt.MQTTv311)
    steady.third.command("cluster", "handover", steady.standby.name)
    assert [device.ending() for device in devices] == ["Server shutting down"] * 3
    old.wait_for_end()

    steady.connect(steady.leader).publish("news", "moved")
    for it in machines:
        assert steady.connect(it, client_id=f"at-{it.name}", lasting=True).receive().topic == "news"


@pytest.mark.parametrize("port", [TLS_PORT, WS_PORT, WSS_PORT, PROXIED_PORT])
def test_the_leader_knows_a_carried_clients_address_and_user(steady, authority, tmp_path, port):
    user, name = "app" if port == WS_PORT else "pump", f"through-{port}"
    options = {} if port == WS_PORT else certified(authority, user)
    options["websocket"] = port in (WS_PORT, WSS_PORT)
    door = (steady.standby, port)
    if port == PROXIED_PORT:
        server = f"server standby {steady.standby.host}:{port} send-proxy-v2"
        door = (steady.put_behind_haproxy(f"listen mqtt\n bind :1883\n {server}\n", tmp_path), 1883)
    device = steady.connect(*door, source=f"{OWN_NETWORK}.1", client_id=name, **options)

    assert_round_trip(device, f"home/{user}")
    assert device.subscribe("home/another") == "Not authorized"
    assert device.publish("home/another", "forged") == "Not authorized"
    row = steady.row_of(name)
    assert row["user"] == user
    assert row["connection"]["address"] == device.address
    assert row["connection"]["node"] == steady.standby.name


def test_a_reload_drops_a_carried_client_whose_certificate_is_revoked(steady, authority):
    stolen = certified(authority, "stolen")
    thief = steady.connect(steady.standby, TLS_PORT, **stolen)
    honest = steady.connect(steady.standby, TLS_PORT, **certified(authority, "honest"))
    revocations = authority.revoke("stolen")

    def reload(machine):
        (machine.folder / "devices.crl").write_bytes(revocations)
        machine.command("reload")

    reload(steady.leader)
    assert thief.ending() == "Not authorized"
    # The standby still has the old list, and lets it through the handshake.
    with pytest.raises(Refused, match="Not authorized"):
        steady.connect(steady.standby, TLS_PORT, **stolen)
    steady.connect(steady.standby, TLS_PORT, **certified(authority, "newcomer"))

    reload(steady.standby)
    reload(steady.third)
    door, source = (steady.standby.host, TLS_PORT), (f"{OWN_NETWORK}.2", 0)
    with (
        stolen["tls"].wrap_socket(socket.create_connection(door, PATIENCE, source)) as connection,
        pytest.raises(ssl.SSLError),
    ):
        connection.recv(1)
    refusals = f"/api/v1/refusals?address={source[0]}"
    within_patience("the cause", lambda: "revoked" in steady.leader.get(refusals)[1])
    assert_round_trip(honest, "home/honest")


def test_a_ban_goes_by_the_clients_address_and_not_its_nodes(steady):
    banned, neighbour = f"{OWN_NETWORK}.3", f"{OWN_NETWORK}.4"
    dropped, spared = (steady.connect(steady.standby, source=it) for it in (banned, neighbour))
    for network in (banned, steady.standby.host):
        steady.third.command("bans", "add", "--network", network)
    assert dropped.ending() == "Not authorized"
    for machine in steady.cluster.machines:
        with pytest.raises(Refused, match="Banned"):
            steady.connect(machine, source=banned)
    assert_round_trip(spared)
    steady.connect(steady.standby, source=neighbour)


def test_guesses_are_slowed_by_the_clients_address_and_not_its_nodes(steady):
    login = ("guessed", steady.leader.command("users", "add", "guessed", "--generate").strip())

    def refusals():
        return steady.leader.metric('connections_refused_total{cause="bad_credentials"}')

    # The delay grows to 3 s, so these take well over a minute.
    before, guesses = refusals(), 40
    for number in range(guesses):
        steady.dial(steady.standby, source=f"{OWN_NETWORK}.5", login=("guessed", f"guess {number}"))
    within_patience("the first delays", lambda: refusals() >= before + 9)
    steady.connect(steady.standby, source=f"{OWN_NETWORK}.6", login=login)
    assert refusals() < before + guesses / 2


def test_haproxy_spreads_clients_over_the_nodes_that_are_ready(steady, tmp_path):
    config = re.search(r"(?s)```text\n(listen mqtt\n.*?)```", MANUAL.read_text())[1]
    for number, machine in enumerate(steady.cluster.machines, 1):
        config = config.replace(f"10.0.0.{number}:", f"{machine.host}:")
    haproxy = steady.put_behind_haproxy(config, tmp_path)

    def nodes_of_a_round():
        names = [f"balanced-{number}" for number in range(3)]
        # For a moment after a handover, HAProxy may take every node for unready.
        with contextlib.suppress(ConnectionError):
            for name in names:
                assert_round_trip(steady.connect(haproxy, client_id=name), name)
            return {steady.row_of(name)["connection"]["node"] for name in names}

    def await_rounds_over(*machines):
        within_patience("a round", lambda: nodes_of_a_round() == {it.name for it in machines})

    await_rounds_over(*steady.cluster.machines)
    # It still listens and answers the probe, but has no link.
    steady.standby.namespace.drop("output", f"tcp dport {LINK_PORT} tcp flags syn")
    steady.leader.command("cluster", "handover", steady.third.name)
    steady.leader, steady.third = steady.third, steady.leader
    within_patience("a link", lambda: steady.third.serves)
    haproxy.logged(f"mqtt/{steady.standby.name} is DOWN, reason: Layer7 wrong status, code: 503")
    await_rounds_over(steady.leader, steady.third)
    steady.cluster.recover()
    await_rounds_over(*steady.cluster.machines)


@pytest.mark.parametrize("fault", [Program.kill, Program.freeze])
def test_the_wills_of_a_lost_nodes_clients_are_published(electing, fault):
    leader, topic = electing.leader, f"wills/{fault.__name__}"
    watcher = electing.connect(electing.third)
    watcher.subscribe(f"{topic}/+")
    idle = electing.connect(electing.standby, will=f"{topic}/idle")
    held = electing.connect(electing.standby, will=f"{topic}/held")
    # Past 1 MiB the leader no longer reads it, so the end of its input does not tell.
    received = leader.metric("received_bytes_total")
    for _ in range(15):
        held.paho.publish("full", bytes(200_000), 1)
    within_patience("a hold", lambda: leader.metric("received_bytes_total") > received + (1 << 20))
    assert leader.metric("publishes_held_total")

    fault(electing.standby.divvy)
    assert {watcher.receive().topic for _ in range(2)} == {f"{topic}/idle", f"{topic}/held"}
    electing.cluster.recover()
    idle.wait_for_end()


@pytest.mark.parametrize("fault", ["frozen", "cut off"])
def test_a_connect_that_its_client_gave_up_on_does_not_take_over_later(electing, fault):
    standby, topic = electing.standby, f"impatient/{fault}"
    watcher = electing.connect(electing.leader)
    watcher.subscribe(topic)
    if fault == "frozen":
        standby.divvy.freeze()
    else:
        standby.namespace.drop("input", f"tcp sport {LINK_PORT}")
        within_patience("an unready standby", lambda: not standby.serves)

    def try_both(name):
        attempt = electing.dial(standby, client_id=name, will=topic)
        attempt.paho.socket().shutdown(socket.SHUT_RDWR)
        return electing.connect(electing.third, client_id=name, will=topic)

    # Whether one does harm is a race, so there are many.
    devices = [try_both(f"{topic}/{number}") for number in range(20)]
    electing.cluster.recover()
    # This one comes behind them.
    assert_round_trip(electing.connect(standby), f"{topic}/behind")
    for device in devices:
        device.publish(topic, "still here")
        assert watcher.receive().payload == b"still here"


def test_clients_are_told_of_the_leaders_death_and_new_ones_wait_for_the_next(electing):
    standbys, servers = (electing.standby, electing.third), electing.cluster.servers
    devices = [electing.connect(machine) for machine in standbys]
    # No one is elected until the new clients have sent their CONNECT.
    for server in servers:
        server.freeze()
    electing.leader.divvy.kill()
    assert [device.ending() for device in devices] == ["Server shutting down"] * 2
    assert [machine.get("/readyz")[0] for machine in standbys] == [503, 503]
    newcomers = [electing.dial(machine) for machine in standbys]
    for server in servers:
        server.recover()

    electing.cluster.leader(among=standbys)
    for number, newcomer in enumerate(newcomers):
        assert_round_trip(newcomer.await_admission(), f"waited/{number}")


def test_a_jobs_backoff_lasts_through_a_failover(electing):
    worker = electing.connect(electing.standby)
    worker.subscribe("$share/g/retried")

    def take():
        job = worker.receive()
        return job.payload, dict(job.properties.UserProperty)

    def retry(expected, after=""):
        payload, properties = take()
        assert payload == expected
        assert not worker.publish(f"$job/{properties['divvy-job']}/retry", after).is_failure

    publisher = electing.connect(electing.third)
    publisher.publish("retried", "for an hour")
    retry(b"for an hour", "1h")
    publisher.publish("retried", "backing off")
    retry(b"backing off")
    began = time.monotonic()
    retry(b"backing off")
    electing.leader.divvy.kill()

    leader = electing.cluster.leader()
    worker = electing.connect(electing.third if leader is electing.standby else electing.standby)
    worker.subscribe("$share/g/retried")
    payload, properties = take()
    assert (payload, properties["divvy-attempt"]) == (b"backing off", "3")
    # The time between two leaders comes from the wall clock, which is coarser.
    assert time.monotonic() - began > RETRY_DELAY - 0.5
    within_patience("the other job", lambda: '"delayed":1' in leader.get("/api/v1/groups")[1])


class Recorder:
    """Forwards a port of a machine to its link's, and keeps what passes in each direction."""

    port = LINK_PORT + 1

    def __init__(self, machine, cleanup):
        self.recordings, self._machine = [], machine
        with machine.namespace.entered():
            self._listener = cleanup.enter_context(socket.create_server((machine.host, self.port)))
            threading.Thread(target=self._accept, daemon=True).start()
        cleanup.callback(self._listener.shutdown, socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._forward, args=[near], daemon=True).start()

    def _forward(self, near):
        target = (self._machine.host, LINK_PORT)
        with contextlib.suppress(OSError), near, socket.create_connection(target) as far:
            back = threading.Thread(target=self._copy, args=[far, near], daemon=True)
            back.start()
            self._copy(near, far)
            back.join()

    def _copy(self, source, sink):
        self.recordings.append(recording := bytearray())
        with contextlib.suppress(OSError):
            while chunk := source.recv(65536):
                recording += chunk
                sink.sendall(chunk)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("proof", ["secret_file", "tls"])
def test_either_proof_makes_a_link_that_shows_nothing_in_clear(cluster, cleanup, proof):
    cluster = cluster("", STEADY)
    secret_file = cluster.machines[0].folder / "cluster.secret"
    secret = secret_file.read_text().strip()
    recorders = {machine: Recorder(machine, cleanup) for machine in cluster.machines}
    for it in cluster.machines:
        link = f"bind = '{it.host}:{LINK_PORT}'\nadvertise = '{it.host}:{Recorder.port}'\n"
        if proof == "tls":
            it.set_link(link)
            replace_in(it.config, "tls = {", "tls = { cert = 'nats.pem', key = 'nats.key',")
            (it.folder / secret_file.name).unlink()
        else:
            it.set_link(f"{link}secret_file = '{secret_file.name}'")
    site = Site(cluster, cleanup)

    payload = b"a confidential payload " * 5000
    subscriber = site.connect(site.third, client_id="a-confidential-id")
    subscriber.subscribe("a/confidential/topic")
    site.connect(site.standby).publish("a/confidential/topic", payload)
    assert subscriber.receive().payload == payload

    recordings = [bytes(it) for it in recorders[site.leader].recordings]
    assert sum(len(it) > len(payload) for it in recordings) == 2
    for clear in ["confidential", secret, cluster.login[1]]:
        assert not any(clear.encode() in it for it in recordings), clear
