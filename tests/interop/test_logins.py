"""paho with every kind of login."""

import subprocess
import time

import jwt
import paho.mqtt.client as mqtt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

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
