"""paho with every kind of login."""

import json
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import paho.mqtt.client as mqtt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness import Refused, assert_round_trip

USER, PASSWORD = "zoë", "correct hörse"


@pytest.fixture
def acl(tmp_path):
    """A setting that gives each user one topic, which shows who the broker takes a client for."""
    (tmp_path / "acl").write_text("pattern readwrite home/%u\n")
    return f"auth.acl_file = '{tmp_path}/acl'\n"


def assert_is_user(client, user):
    assert_round_trip(client, f"home/{user}")
    assert client.subscribe("home/another").is_failure


def divvy_passwd(divvy, file, user):
    subprocess.run([divvy, "passwd", file, user], input=PASSWORD.encode(), check=True)


@pytest.mark.parametrize("version", [mqtt.MQTTv311, mqtt.MQTTv5])
@pytest.mark.parametrize("maker", ["divvy", "sha512", "sha512-pbkdf2"])
def test_a_password_file_admits_its_users(divvy, serve, connect, tmp_path, acl, maker, version):
    file = tmp_path / "passwd"
    if maker == "divvy":
        divvy_passwd(divvy, file, USER)
    else:
        command = ["mosquitto_passwd", "-H", maker, "-c", "-b", file, USER, PASSWORD]
        subprocess.run(command, check=True)
    broker = serve(settings=f"{acl}auth.password_file = '{file}'")
    assert_is_user(connect(broker, version=version, login=(USER, PASSWORD)), USER)
    with pytest.raises(Refused, match="Bad user name or password"):
        connect(broker, version=version, login=(USER, "wrong"))
    with pytest.raises(Refused, match="Not authorized"):
        connect(broker, version=version)
    assert PASSWORD not in broker.log.read_text()


def test_a_reload_drops_only_the_user_who_was_deleted(divvy, serve, connect, tmp_path):
    file = tmp_path / "passwd"
    for user in ("stays", "goes"):
        divvy_passwd(divvy, file, user)
    broker = serve(settings=f"auth.password_file = '{file}'")
    stays, goes = (connect(broker, login=(user, PASSWORD)) for user in ("stays", "goes"))
    subprocess.run([divvy, "passwd", "--delete", file, "goes"], check=True)
    broker.reload()
    goes.wait_for_end()
    assert_round_trip(stays)


def test_a_token_admits_its_subject(serve, connect, tmp_path, acl):
    key, file = ec.generate_private_key(ec.SECP256R1()), tmp_path / "issuer.pem"
    pem = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    file.write_bytes(key.public_key().public_bytes(*pem))
    rules = f"algorithm = 'ES256', key_file = '{file}', issuer = 'us', audience = 'mqtt'"
    broker = serve(settings=f"{acl}auth.jwt = {{ {rules} }}")

    def login(**changes):
        claims = {"sub": USER, "iss": "us", "aud": "mqtt", "exp": int(time.time()) + 600}
        return "ignored", jwt.encode(claims | changes, key, "ES256")

    assert_is_user(connect(broker, login=login()), USER)
    for changes in ({"exp": 1}, {"iss": "them"}, {"aud": "mail"}):
        with pytest.raises(Refused, match="Bad user name or password"):
            connect(broker, login=login(**changes))


@pytest.mark.parametrize("websocket", [False, True])
def test_a_certificate_admits_its_common_name(serve, connect, authority, acl, websocket):
    keys = authority.listener(mutual=True) + f"websocket = {str(websocket).lower()}"
    broker = serve(keys, acl)
    assert_is_user(connect(broker, websocket=websocket, tls=authority.context("pump")), "pump")
    with pytest.raises((OSError, mqtt.WebsocketConnectionError)):
        connect(broker, websocket=websocket, tls=authority.context())


@pytest.fixture
def https(authority):
    """Serves JSON that a function makes from each request's body, and returns the address."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body = json.dumps(answer(request)).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def do_POST(self):
                self.do_GET()

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.issue("service"))
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers.append(server)
        return f"https://127.0.0.1:{server.server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_login_service_is_asked_over_https_only_if_trusted(serve, connect, authority, https):
    asked = []

    def answer(request):
        asked.append(login := json.loads(request))
        result = "allow" if login["password"] == PASSWORD else "deny"
        return {"result": result, "acl": [f"topic home/{login['username']}"]}

    url = https(answer)
    with pytest.raises(Refused, match="Server unavailable"):
        connect(serve(settings=f"auth.http.url = '{url}'"), login=(USER, PASSWORD))
    assert not asked
    broker = serve(settings=f"auth.http = {{ url = '{url}', ca = '{authority.root}' }}")
    assert_is_user(connect(broker, login=(USER, PASSWORD)), USER)
    with pytest.raises(Refused, match="Bad user name or password"):
        connect(broker, login=(USER, "wrong"))
    assert PASSWORD not in broker.log.read_text()


def test_a_key_set_over_https_has_keys_of_every_kind(serve, connect, authority, https):
    keys = {
        "RS256": rsa.generate_private_key(65537, 2048),
        "ES384": ec.generate_private_key(ec.SECP384R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
    }
    members = [
        jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
        for name, key in keys.items()
    ]
    url = https(lambda _: {"keys": [{"kty": "unknown"}, *members]})
    broker = serve(settings=f"auth.jwt = {{ jwks_url = '{url}', jwks_ca = '{authority.root}' }}")
    claims = {"sub": USER, "exp": int(time.time()) + 600, "acl": ["pattern home/%u"]}
    for name, key in keys.items():
        token = jwt.encode(claims, key, name, headers={"kid": name})
        assert_is_user(client := connect(broker, login=("ignored", token)), USER)
        client.close()


def test_a_list_from_openssl_revokes_a_certificate(serve, connect, authority, tmp_path):
    crl = tmp_path / "devices.crl"
    crl.write_bytes(authority.revoke())
    broker = serve(authority.listener(mutual=True).replace(" }", f", crl = '{crl}' }}"))
    stolen = authority.context("stolen")
    thief, other = (connect(broker, tls=tls) for tls in (stolen, authority.context("other")))
    crl.write_bytes(authority.revoke("stolen"))
    broker.reload()
    thief.wait_for_end()
    assert_round_trip(other)
    assert_round_trip(connect(broker, tls=authority.context("stolen")), "renewed")
    with pytest.raises(ssl.SSLError), socket.create_connection((broker.host, broker.port)) as raw:
        stolen.wrap_socket(raw, server_hostname=broker.host).recv(1)
    assert "revoked" in broker.logged("refused a connection")["cause"]
