"""paho over IPv6, with each kind of key, through a proxy, and on a socket from systemd."""

import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest

from authority import KEY_KINDS
from harness import SCHEMES, Transport, assert_round_trip, eventually


@pytest.fixture(params=SCHEMES)
def transport(request, authority):
    """The listener's keys and the client's options for one scheme."""
    transport = Transport(request.param, authority)
    return transport.listener(), transport.paho()


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6")
def test_ipv6_works(serve, connect, transport):
    keys, options = transport
    assert_round_trip(connect(serve(keys, host="::1"), **options))


@pytest.mark.parametrize("key_kind", KEY_KINDS)
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_each_kind_of_key_works(serve, connect, authority, key_kind, version):
    context = authority.context()
    context.minimum_version = context.maximum_version = version
    assert_round_trip(connect(serve(authority.listener(key_kind)), tls=context))


@pytest.fixture
def haproxy(tmp_path, cleanup):
    """Puts the real HAProxy in front of a broker."""

    def start(broker, option):
        front = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        config = tmp_path / "haproxy.cfg"
        config.write_text(
            f"global\n maxconn 10\nlisten mqtt\n mode tcp\n bind fd@{front.fileno()}\n"
            " timeout connect 20s\n timeout client 60s\n timeout server 60s\n"
            f" server divvy {broker.host}:{broker.port} {option}\n"
        )
        process = subprocess.Popen(["haproxy", "-db", "-f", config], pass_fds=[front.fileno()])
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return SimpleNamespace(host="127.0.0.1", port=front.getsockname()[1])

    return start


@pytest.mark.parametrize("option", ["send-proxy", "send-proxy-v2"])
def test_a_proxy_passes_on_the_address_of_its_client(serve, connect, haproxy, transport, option):
    keys, options = transport
    broker = serve(keys + "proxy_protocol = true\nallow_anonymous = true")
    client = connect(haproxy(broker, option), **options)
    assert_round_trip(client)
    with socket.fromfd(client.paho.socket().fileno(), socket.AF_INET, socket.SOCK_STREAM) as own:
        assert broker.logged("connected")["address"] == "{}:{}".format(*own.getsockname())


def test_a_socket_from_systemd_starts_the_broker(divvy, connect, tmp_path, cleanup):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        target = SimpleNamespace(host="127.0.0.1", port=spare.getsockname()[1])
    address, config, log = f"127.0.0.1:{target.port}", tmp_path / "divvy.toml", tmp_path / "log"
    config.write_text(
        f"data_dir = 'data'\nadmin.bind = '127.0.0.1:0'\nlistener = [{{ bind = '{address}' }}]"
    )
    command = ["systemd-socket-activate", "--listen", address, divvy, "--config", config]
    process = subprocess.Popen(command, stderr=cleanup.enter_context(log.open("w")))
    cleanup.enter_context(process)
    cleanup.callback(process.terminate)
    eventually("the socket", lambda: "Listening on" in log.read_text())
    assert_round_trip(connect(target))
