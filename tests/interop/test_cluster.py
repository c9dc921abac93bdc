"""Setting up a cluster, operating it, and what it refuses, with real NATS servers."""

import base64
import binascii
import json
import re
import shutil
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from cluster import LINK_PORT, STEADY, replace_in, within_patience
from harness import SCHEMES, Client, Refused, Transport

ROOT = Path(__file__).parents[2]
GROUP = "[[group]]\nname = 'g'\nfilter = 'jobs'\nkeep = true\n"


def test_any_node_lists_the_nodes_and_moves_the_lead_with_all_that_is_stored(cluster, connect):
    cluster = cluster(GROUP, STEADY)
    first = cluster.recover()
    second, third = cluster.others(first)
    nodes = json.loads(third.command("cluster", "--json"))
    roles = {first.name: "leader", second.name: "standby", third.name: "standby"}
    assert {node["node"]: node["role"] for node in nodes} == roles
    assert all(node["version"] and node["lag"] < 100 for node in nodes)
    assert [it.get("/readyz")[0] for it in (first, second)] == [200, 200]
    assert [it.get("/healthz")[0] for it in (first, second)] == [200, 200]
    assert [it.metric("cluster_leader") for it in (first, second)] == [1, 0]
    assert second.metric("cluster_ready_standbys") == 2
    for file in ["config/prometheus-alerts.yml", "docs/cluster.md"]:
        named = set(re.findall(r"divvy_cluster_\w+", (ROOT / file).read_text()))
        assert named <= set(second.get("/metrics")[1].split())
    assert "no node called z" in second.run("cluster", "handover", "z").stderr

    publisher = connect(first, login=cluster.login)
    publisher.publish("jobs", "now")
    publisher.publish("$delayed/2/jobs", "later")
    publisher.publish("state", "kept", retain=True)
    assert third.command("cluster", "handover", second.name) == f"Node {second.name} leads.\n"
    publisher.wait_for_end()
    assert cluster.leader() is second
    worker = connect(second, login=cluster.login)
    worker.subscribe("$share/g/jobs")
    assert [worker.receive().payload for _ in range(2)] == [b"now", b"later"]
    worker.subscribe("state")
    assert worker.receive().payload == b"kept"

    # Its broker is gone with the lead, or its segments would be open twice.
    files = [it.resolve() for it in Path(f"/proc/{first.divvy.process.pid}/fd").iterdir()]
    segments = [file for file in files if file.parent == first.data and file.suffix == ".log"]
    assert 0 < len(segments) == len(set(segments))

    second.divvy.stop()
    cluster.leader(among=[first, third])

    replace_in(first.config, "keep = true", "keep = false")
    first.command("reload")
    third.divvy.logged("configuration differs")
    assert "differ in group" in third.run("cluster").stderr


def test_a_will_is_published_and_a_bridge_resumes_when_the_leader_dies(cluster, serve, connect):
    cluster = cluster()
    hub = serve("allow_anonymous = true", host="10.0.1.1")
    for machine in cluster.machines:
        bridge = f"name = 'hub'\nurl = 'mqtt://{hub.host}:{hub.port}'\nout = [{{ filter = '#' }}]"
        machine.config.write_text(f"{machine.config.read_text()}[[bridge]]\n{bridge}\n")
    watcher = connect(hub, client_id="watcher")
    watcher.subscribe("gone")
    leader = cluster.recover()

    def bridges():
        clients = json.loads(hub.command("clients", "--json"))
        return [client["client_id"] for client in clients if client["client_id"] != "watcher"]

    before = within_patience("the bridge", bridges)
    device = Client(login=cluster.login, client_id="device")
    device.paho.will_set("gone", "device", qos=1)
    lasting = Properties(PacketTypes.CONNECT)
    lasting.SessionExpiryInterval = 60
    device.connect(leader.host, leader.port, properties=lasting)
    leader.divvy.kill()
    assert watcher.receive().payload == b"device"
    nodes = cluster.leader().view()["nodes"]
    assert not any(node["ready"] for node in nodes if node["node"] == leader.name)
    assert bridges() == before[:1]
    device.close()


def test_only_the_leader_serves_without_bind_and_nodes_get_it_one_by_one(cluster, connect):
    cluster = cluster(GROUP, STEADY)
    for machine in cluster.machines:
        machine.set_link()
        # For this long a standby with `bind` lets clients wait for a leader that it can reach.
        machine.config.write_text(f"limits.connect_timeout = '2s'\n{machine.config.read_text()}")
    old = cluster.recover()
    upgraded, last = cluster.others(old)
    jobs = []

    def assert_served_by(*serving):
        cluster.recover()
        for machine in cluster.machines:
            assert machine.get("/readyz")[0] == (200 if machine in serving else 503)
            assert machine.get("/healthz")[0] == 200
            if machine in serving:
                jobs.append(f"job {len(jobs)}".encode())
                connect(machine, login=cluster.login).publish("jobs", jobs[-1])
            else:
                with pytest.raises(Refused, match="Server unavailable"):
                    connect(machine, login=cluster.login)

    def upgrade(machine):
        machine.divvy.stop()
        machine.set_link(f"bind = '{machine.host}:{LINK_PORT}'\nsecret_file = 'cluster.secret'")

    assert_served_by(old)
    assert f"node {old.name} leads" in last.run("status").stderr
    wall = old.command("tokens", "add", "wall", "--role", "read").strip()
    within_patience("the token", lambda: "leads" in last.get("/api/v1/status", wall)[1])
    assert "leads" not in last.get("/api/v1/status", "wrong")[1]

    upgrade(upgraded)
    assert_served_by(old)
    upgraded.divvy.logged("it has no cluster.bind")
    old.command("cluster", "handover", upgraded.name)
    assert_served_by(upgraded)
    upgrade(old)
    assert_served_by(upgraded, old)

    worker = connect(old, login=cluster.login)
    worker.subscribe("$share/g/jobs")
    assert [worker.receive().payload for _ in jobs] == jobs


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_standby_without_bind_refuses_clients_as_unavailable(serve, connect, authority, scheme):
    transport = Transport(scheme, authority)
    # A socket that no one listens on, so the node never leads.
    table = "[cluster]\nname = 'plant'\nnats = ['127.0.0.1:1']\nassume_synced = true"
    node = serve(transport.listener(), table)
    for version in (mqtt.MQTTv31, mqtt.MQTTv311, mqtt.MQTTv5):
        with pytest.raises(Refused, match="Server unavailable"):
            connect(node, version=version, **transport.paho())


def test_no_node_leads_until_the_servers_are_fit(cluster):
    cluster = cluster()
    machine = cluster.machines[0]

    def complains(words):
        within_patience(words, lambda: words in machine.run("cluster").stderr)
        assert not machine.serves

    def restart_servers(old, new):
        for it in cluster.machines:
            it.nats.kill()
            replace_in(it.nats_config, old, new)
            it.nats.start()

    machine.divvy.start()
    complains("check that the servers in cluster.nats are running")
    restart_servers('user: "divvy"', 'user: "other"')
    complains("check the login")
    for it in cluster.machines:
        replace_in(it.nats_config, "max_payload: 2MB", "max_payload: 1MB")
        replace_in(it.nats_config, "sync_interval: always", "sync_interval: 2m")
    restart_servers('user: "other"', 'user: "divvy"')
    complains("max_payload: 2MB")
    restart_servers("max_payload: 1MB", "max_payload: 2MB")
    complains("sync_interval: always")
    machine.divvy.logged("sync_interval: always")
    restart_servers("sync_interval: 2m", "sync_interval: always")
    assert cluster.leader() is machine


def test_publishers_are_refused_before_nats_is_full_and_workers_empty_it(cluster, connect):
    cluster = cluster(f"{GROUP}[limits]\nhold_timeout = '1s'")
    for machine in cluster.machines:
        replace_in(machine.nats_config, "jetstream {", "jetstream {\n max_file_store: 16MB")
    leader = cluster.recover()
    within_patience("the limit", lambda: leader.metric("storage_max_size_bytes") <= 4 << 20)
    publisher, worker = (connect(leader, login=cluster.login) for _ in range(2))
    # Together the rounds are more than NATS can hold.
    sent = 0
    while sent < 90:
        accepted = 0
        while not publisher.publish("jobs", bytes(200_000)).is_failure:
            accepted += 1
        worker.subscribe("$share/g/jobs")
        for _ in range(accepted):
            worker.receive()
        worker.paho.unsubscribe("$share/g/jobs")
        sent += accepted


def nkey():
    """The seed of a user's new NKey, and its public key."""

    def encode(raw):
        checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
        return base64.b32encode(raw + checksum).decode().rstrip("=")

    key = Ed25519PrivateKey.generate()
    seed, public = key.private_bytes_raw(), key.public_key().public_bytes_raw()
    return encode(b"\x95\x00" + seed), encode(b"\xa0" + public)


@pytest.mark.parametrize("key", ["token_file", "credentials_file"])
def test_other_logins_get_in_with_a_certificate_and_one_server_is_too_few(cluster, key):
    machine = cluster().machines[0]
    secret, public = nkey()
    accepted = f'token: "{secret}"' if key == "token_file" else f"users: [{{ nkey: {public} }}]"
    text = machine.nats_config.read_text().replace("tls {", "tls {\n verify: true")
    text = re.sub("(?m)^authorization .*", f"authorization {{ {accepted} }}", text)
    machine.nats_config.write_text(text[: text.index("cluster {")])
    (machine.folder / "nats.secret").write_text(f"\ufeff{secret}\r\n")
    replace_in(machine.config, 'username = "divvy"\npassword_file = "nats', f'{key} = "nats')
    replace_in(machine.config, "tls = {", "tls = { cert = 'nats.pem', key = 'nats.key',")
    machine.nats.start()
    machine.divvy.start()
    within_patience("the cure", lambda: "needs 3 replicas" in machine.run("cluster").stderr)


def test_a_single_broker_becomes_a_cluster_and_a_node_opens_alone_again(cluster, connect):
    cluster = cluster(GROUP)
    old, new, _ = cluster.machines

    def run_alone(machine):
        clustered = machine.config.read_text()
        machine.config.write_text(clustered[: clustered.index("[cluster]")] + GROUP)
        machine.divvy.start()
        return clustered

    clustered = run_alone(old)
    publisher = connect(cluster.leader(), login=cluster.login)
    for number in range(3):
        publisher.publish("jobs", str(number))
    old.divvy.stop()
    old.config.write_text(clustered)
    for server in cluster.servers:
        server.start()
    old.divvy.start()
    assert old.divvy.wait() == 1
    old.divvy.logged("divvy cluster seed")

    old.command("cluster", "seed")
    new.divvy.start()
    connect(cluster.leader(), login=cluster.login).publish("jobs", "3")
    new.divvy.stop()

    # With its stream gone, a node keeps its folder and founds nothing.
    for machine in cluster.machines:
        machine.nats.kill()
        shutil.rmtree(machine.nats_data)
        machine.nats.start()
    new.divvy.start()
    assert new.divvy.wait() == 1
    run_alone(new)
    assert new.divvy.wait() == 1
    new.divvy.logged("divvy cluster leave")

    new.command("cluster", "leave")
    new.divvy.start()
    worker = connect(cluster.leader(), login=cluster.login)
    worker.subscribe("$share/g/jobs")
    assert [worker.receive().payload for _ in range(4)] == [b"0", b"1", b"2", b"3"]
