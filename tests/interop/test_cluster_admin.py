"""The commands and the API on a node that does not lead."""

import contextlib
import http.client
import json
import re
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cluster import PATIENCE, STEADY, within_patience
from harness import Refused

JOBS = "$share/g/jobs"
OPEN_ADMIN = "[admin]\nbind = '0.0.0.0:9883'\nallow_unencrypted = true"
DOCKERFILE = (Path(__file__).parents[2] / "Dockerfile").read_text()
HEALTH_CHECK = json.loads(re.search(r"^HEALTHCHECK .*CMD (.*)$", DOCKERFILE, re.MULTILINE)[1])[1:]


def linked(cluster):
    """The leader and the standbys, once it has heard that all take clients."""
    leader = cluster.recover()
    within_patience("links", lambda: all(takes_clients(leader).values()))
    return leader, *cluster.others(leader)


def takes_clients(machine):
    nodes = json.loads(machine.command("cluster", "--json"))
    return {node["node"]: node["takes_clients"] for node in nodes}


def token_of(machine):
    return (machine.data / "admin.token").read_text().strip()


def ask(machine, method, path, token, body=None):
    """From the test's own address, and with time for a failover."""
    connection = http.client.HTTPConnection(machine.host, 9883, timeout=PATIENCE)
    with contextlib.closing(connection):
        connection.request(method, f"/api/v1{path}", body, {"Authorization": f"Bearer {token}"})
        answer = connection.getresponse()
        return answer.status, json.load(answer)


def begin_trace(machine, cleanup, client):
    command = [machine.binary, "trace", "--client", client, "--config", machine.config]
    with machine.namespace.entered():
        trace = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    cleanup.enter_context(trace)
    cleanup.callback(trace.kill)
    return trace if "Tracing" in trace.stderr.readline() else None


def test_commands_work_on_a_standby_and_show_each_clients_node(cluster, connect):
    cluster = cluster("", STEADY)
    leader, standby, third = linked(cluster)
    secrets = [machine.folder / "cluster.secret" for machine in cluster.machines]
    assert {stat.S_IMODE(file.stat().st_mode) for file in secrets} == {0o600}
    clients = {
        it.name: connect(it, login=cluster.login, client_id=it.name) for it in (leader, third)
    }

    listed = json.loads(standby.command("clients", "--json"))
    nodes = {it["client_id"]: it["connection"]["node"] for it in listed}
    assert nodes == {name: name for name in clients}
    for name in clients:
        titles, row = standby.command("clients", "--node", name).splitlines()
        assert row.split()[0] == row[titles.index("NODE") :].split()[0] == name
        assert re.search(
            rf"^Node: +{name}$", standby.command("clients", "show", name), re.MULTILINE
        )
    with pytest.raises(Refused):
        connect(third, login=("app", "wrong"))
    standby.command("clients", "kick", third.name)
    clients[third.name].wait_for_end()
    for message in ["refused a connection", "closed a connection"]:
        line = rf'{message}.* node="{third.name}"'
        within_patience(message, lambda line=line: re.search(line, leader.divvy.log.read_text()))

    login = ("--user", cluster.login[0], "--password", cluster.login[1])
    standby.command("groups", "add", JOBS)
    standby.command("spout", *login, "jobs", "first")
    assert "first" in third.command("groups", "peek", JOBS)
    connect(standby, login=("pump", standby.command("users", "add", "pump", "--generate").strip()))
    assert "1 waiting" in standby.command("status")
    assert "stands by" in standby.command("reload")
    assert leader.command("reload") == "Reloaded.\n"


def test_tokens_and_callers_are_judged_by_the_leader(cluster):
    leader, standby, _ = linked(
        cluster(f"{OPEN_ADMIN}\n[limits]\nmax_packet_size = '2MiB'", STEADY)
    )
    own = token_of(standby)
    wall = standby.command("tokens", "add", "wall", "--role", "read").strip()
    assert ask(standby, "GET", "/status", wall)[0] == 200
    assert ask(standby, "POST", "/publish?topic=t", wall, b"x" * 50_000)[0] == 403
    leader.command("tokens", "remove", "wall")
    assert [ask(standby, "GET", "/status", it)[0] for it in (wall, token_of(leader))] == [401, 401]

    assert ask(standby, "POST", "/publish?topic=t&retain=true", own, b"x" * 2_000_000)[0] == 200
    assert standby.command("retained", "show", "t", "--raw") == "x" * 2_000_000
    line = r"passed on a request address=(\S+) node=(\S+) method=POST"
    address, node = within_patience(line, lambda: re.findall(line, leader.divvy.log.read_text()))[
        -1
    ]
    assert node == standby.name
    assert address not in ("127.0.0.1", standby.host)


def test_a_backup_through_a_standby_has_the_leaders_data_and_the_standbys_token(
    cluster, connect, serve
):
    cluster = cluster("", STEADY)
    leader, standby, _ = linked(cluster)
    publisher = connect(leader, login=cluster.login)
    for number in range(40):
        publisher.publish(f"kept/{number}", bytes([number]) * 500_000, retain=True)
    single = serve()
    single.logged("listening")
    data = single.config.with_name("data")

    def restore():
        data.rename(data.with_name("former"))
        standby.command("backup", data)

    single.restart(restore)
    assert (data / "admin.token").read_text().strip() == token_of(standby)
    assert len(single.command("retained", "kept/#").splitlines()) == 1 + 40


def test_a_trace_through_a_standby_ends_with_its_caller_or_the_lead(cluster, connect, cleanup):
    cluster = cluster("", STEADY)
    leader, standby, third = linked(cluster)
    # As many as may run at once.
    for trace in list(iter(lambda: begin_trace(standby, cleanup, "pump"), None)):
        trace.kill()
    traces = [
        within_patience("room for a trace", lambda it=machine: begin_trace(it, cleanup, "pump"))
        for machine in (leader, standby)
    ]
    connect(third, login=cluster.login, client_id="pump")
    assert all("CONNECT" in trace.stdout.readline() for trace in traces)

    standby.command("cluster", "handover", third.name)
    for machine in cluster.machines:
        machine.command("status")
    for trace in traces:
        assert trace.wait(PATIENCE) == 1
        assert "lost the lead" in trace.stderr.read()


def test_a_failover_fails_the_requests_under_way_and_misreports_none(cluster, cleanup):
    leader, *standbys = linked(cluster(OPEN_ADMIN))
    under_way = http.client.HTTPConnection(standbys[0].host, 9883, timeout=PATIENCE)
    cleanup.callback(under_way.close)
    headers = {"Authorization": f"Bearer {token_of(standbys[0])}", "Content-Length": "100"}
    under_way.request("POST", "/api/v1/publish?topic=t&retain=true", b"the start", headers)
    leader.divvy.logged("passed on a request")
    leader.divvy.freeze()

    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda it: it.run("groups", "add", f"{JOBS}/{it.name}"), standbys))
    answer = under_way.getresponse()
    assert answer.status == 502
    assert "may or may not" in json.load(answer)["cause"]
    # On a busy machine the election may take longer than a request waits.
    assert all(it.returncode == 0 or "does not reach a leader" in it.stderr for it in outcomes)
    within_patience("a leader", lambda: standbys[0].run("status").returncode == 0)
    groups = json.loads(standbys[0].command("groups", "--json"))
    assert len(groups) == sum(it.returncode == 0 for it in outcomes)


def test_a_standby_that_cannot_serve_says_so_and_is_healthy(cluster):
    cluster = cluster("", STEADY)
    leader, standby, unlinked = linked(cluster)
    unlinked.divvy.stop()
    unlinked.set_link()
    cluster.recover()
    expected = {leader.name: True, standby.name: True, unlinked.name: False}
    within_patience("the news", lambda: takes_clients(standby) == expected)
    assert f"node {leader.name} leads" in unlinked.run("status").stderr
    assert [it.get("/readyz")[0] for it in (leader, standby, unlinked)] == [200, 200, 503]
    for machine in cluster.machines:
        machine.command(*HEALTH_CHECK)

    leader.divvy.kill()
    within_patience("unreadiness", lambda: standby.get("/readyz")[0] == 503)
    assert "does not reach a leader" in standby.run("status").stderr
    assert not takes_clients(standby)[standby.name]
    standby.command(*HEALTH_CHECK)
