"""Certificates from the usual openssl recipes, and the TLS of small boards."""

import json
import socket
import ssl
import subprocess

import pytest

from harness import PATIENCE, assert_round_trip, eventually

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
FOR_LOCALHOST = "subjectAltName=DNS:localhost"
# MQTT 3.1.1, with a clean session and no client id.
CONNECT = b"\x10\x0c\0\4MQTT\4\2\0\0\0\0"
CONNACK = b"\x20\2\0\0"


class Recipes:
    """Makes NAME.crt and NAME.key in a folder. `ca` is there from the start."""

    def __init__(self, folder):
        self.folder = folder
        self.self_signed("ca")

    def openssl(self, arguments):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True).stdout

    def self_signed(self, name, subject=None):
        subject = f"-subj /CN={subject or name}"
        self.openssl(f"req -x509 {NEW_KEY} {subject} -keyout {name}.key -out {name}.crt")

    def issued(self, name, subject=None, options="", extension=None, key=NEW_KEY, by="ca"):
        """Without an extension, OpenSSL before 3.2 makes it X.509 version 1."""
        self.openssl(f"req {key} -subj /CN={subject or name} -keyout {name}.key -out {name}.csr")
        if extension:
            (self.folder / "extension").write_text(extension)
            options += " -extfile extension"
        issuer = f"-CA {by}.crt -CAkey {by}.key"
        self.openssl(f"x509 -req -in {name}.csr {issuer} {options} -out {name}.crt")

    def crt(self, name):
        return self.folder / f"{name}.crt"

    def key(self, name):
        return self.folder / f"{name}.key"

    def join(self, name, *parts):
        self.crt(name).write_text("".join(self.crt(part).read_text() for part in parts))

    def listener(self, client_ca=None):
        if not self.crt("server").exists():
            self.issued("server", extension=FOR_LOCALHOST)
        keys = f"tls.cert = '{self.crt('server')}'\ntls.key = '{self.key('server')}'\n"
        return keys + (f"tls.client_ca = '{self.crt(client_ca)}'\n" if client_ca else "")

    def context(self, identity=None):
        """For a client that shows anything and believes anything."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_ciphers("ALL:@SECLEVEL=0")
        if identity:
            context.load_cert_chain(self.crt(identity), self.key(identity))
        return context


@pytest.fixture
def recipes(tmp_path):
    return Recipes(tmp_path)


def dial(broker, context, **options):
    plain = socket.create_connection((broker.host, broker.port), PATIENCE)
    return context.wrap_socket(plain, **options)


def log_in(link):
    link.sendall(CONNECT)
    assert link.recv(4) == CONNACK


def users(broker):
    return [client["user"] for client in json.loads(broker.command("clients", "--json"))]


def user_of(broker, context):
    with dial(broker, context) as link:
        log_in(link)
        (user,) = users(broker)
        return user


def refusal_of(broker, context):
    with pytest.raises((ssl.SSLError, ConnectionError)), dial(broker, context) as link:
        log_in(link)
    return broker.logged("refused a connection")["cause"]


def test_mosquitto_pub_logs_in_with_certificates_without_extensions(serve, recipes):
    recipes.issued("server", "localhost")
    recipes.issued("device")
    broker = serve(recipes.listener("ca"))
    options = f"-h localhost -p {broker.port} --cafile ca.crt --cert device.crt --key device.key"
    command = f"mosquitto_pub {options} -c -i kept -q 1 -t a -m b".split()
    subprocess.run(command, cwd=recipes.folder, check=True, timeout=PATIENCE)
    assert users(broker) == ["device"]


def test_a_serial_of_23_bytes_keeps_its_user(serve, recipes):
    options = "-set_serial 0x" + "7a" * 23
    recipes.issued("device", options=options, extension="basicConstraints=CA:FALSE")
    recipes.issued("server", options=options, extension=FOR_LOCALHOST)
    assert user_of(serve(recipes.listener("ca")), recipes.context("device")) == "device"


@pytest.mark.parametrize("make", [Recipes.self_signed, Recipes.issued])
def test_a_certificate_that_is_itself_listed_is_trusted_and_no_namesake(serve, recipes, make):
    make(recipes, "device")
    make(recipes, "namesake", "device")
    broker = serve(recipes.listener("device"))
    assert user_of(broker, recipes.context("device")) == "device"
    assert "invalid peer certificate" in refusal_of(broker, recipes.context("namesake"))


def test_an_intermediate_is_trusted_without_its_root(serve, recipes):
    recipes.issued("middle", extension="basicConstraints=CA:TRUE")
    recipes.issued("device", by="middle")
    assert user_of(serve(recipes.listener("middle")), recipes.context("device")) == "device"


@pytest.mark.parametrize("client_ca", ["ca", "device"])
def test_a_certificate_without_extensions_cannot_issue_others(serve, recipes, client_ca):
    recipes.issued("device")
    recipes.issued("admin", by="device")
    recipes.join("admin", "admin", "device")
    cause = refusal_of(serve(recipes.listener(client_ca)), recipes.context("admin"))
    assert "its issuer is not a certificate authority" in cause


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ({"options": "-days -1"}, "it has expired"),
        ({"options": "-sha1"}, "signed with SHA-1"),
        ({"key": "-newkey rsa:1024 -nodes"}, "RSA needs 2048 bits"),
        ({"extension": "extendedKeyUsage=serverAuth"}, "not for this side"),
        ({"by": "stranger"}, "its issuer is not trusted"),
    ],
)
def test_a_refused_certificate_is_logged_with_the_cause(serve, recipes, recipe, words):
    recipes.self_signed("stranger")
    recipes.issued("device", **recipe)
    assert words in refusal_of(serve(recipes.listener("ca")), recipes.context("device"))


def test_a_missing_certificate_is_logged_as_such(serve, recipes):
    assert "no certificate" in refusal_of(serve(recipes.listener("ca")), recipes.context())


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_resumed_session_keeps_its_user_and_its_chain(serve, recipes, version):
    recipes.issued("middle", extension="basicConstraints=CA:TRUE")
    recipes.issued("device", by="middle")
    recipes.join("device", "device", "middle")
    recipes.join("trusted", "ca")
    broker, context = serve(recipes.listener("trusted")), recipes.context("device")
    context.maximum_version = version
    with dial(broker, context) as first:
        log_in(first)
        with dial(broker, context, session=first.session) as second:
            log_in(second)
            assert second.session_reused
            recipes.self_signed("other")
            recipes.join("trusted", "ca", "other")
            broker.reload()
            second.sendall(b"\xc0\0")
            assert second.recv(2) == b"\xd0\0"
            assert users(broker) == ["device"] * 2


@pytest.mark.parametrize("cipher", ["ECDSA-AES128-SHA256", "ECDSA-AES256-SHA", "RSA-AES128-SHA"])
def test_tls_1_2_with_cbc_is_served(serve, connect, recipes, cipher):
    key = "-newkey rsa:2048 -nodes" if "RSA" in cipher else NEW_KEY
    recipes.issued("server", key=key, extension=FOR_LOCALHOST)
    context = recipes.context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(f"ECDHE-{cipher}")
    assert_round_trip(connect(serve(recipes.listener()), tls=context))


def test_cbc_is_the_last_choice(serve, recipes):
    context = recipes.context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES128-SHA:ECDHE-ECDSA-AES256-GCM-SHA384")
    with dial(serve(recipes.listener()), context) as link:
        assert "GCM" in link.cipher()[0]


@pytest.fixture
def lax_system(tmp_path, monkeypatch):
    """Programs that start from now on get an openssl.cnf that allows everything."""
    (tmp_path / "lax.cnf").write_text(
        "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nMinProtocol = TLSv1\n"
        "CipherString = ALL:@SECLEVEL=0\nOptions = ClientRenegotiation\n"
    )
    monkeypatch.setenv("OPENSSL_CONF", str(tmp_path / "lax.cnf"))


def s_client(broker, options):
    return ["openssl", "s_client", "-connect", f"{broker.host}:{broker.port}", *options.split()]


@pytest.mark.parametrize(
    ("options", "words"),
    [("-tls1_1", "no TLS 1.2 or later"), ("-tls1_2 -cipher kRSA", "no cipher with ECDHE")],
)
def test_old_versions_and_ciphers_are_refused(serve, recipes, request, options, words):
    recipes.issued("server", key="-newkey rsa:2048 -nodes")
    request.getfixturevalue("lax_system")
    broker = serve(recipes.listener())
    subprocess.run(s_client(broker, options), input=b"", check=False, timeout=PATIENCE)
    assert words in broker.logged("refused a connection")["cause"]


def test_renegotiation_is_refused(serve, recipes, request, cleanup):
    keys, said = recipes.listener(), recipes.folder / "said"
    request.getfixturevalue("lax_system")
    errors = cleanup.enter_context(said.open("w"))
    tool = subprocess.Popen(s_client(serve(keys), "-tls1_2"), stdin=subprocess.PIPE, stderr=errors)
    cleanup.enter_context(tool)
    cleanup.callback(tool.kill)
    tool.stdin.write(b"R\n")
    tool.stdin.flush()
    eventually("the refusal", lambda: "no renegotiation" in said.read_text())


@pytest.mark.parametrize("version", ["-tls1_2", "-tls1_3"])
@pytest.mark.parametrize("limit", [512, 4096])
def test_records_fit_the_maximum_fragment_length(serve, connect, recipes, version, limit):
    broker, trace = serve(recipes.listener()), recipes.folder / "trace"
    source = connect(broker, tls=recipes.context())
    source.publish("t", b"x" * 100_000, retain=True)
    options = f"-quiet {version} -maxfraglen {limit} -msg -msgfile {trace}"
    command = ["timeout", str(PATIENCE), *s_client(broker, options)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tool:
        tool.stdin.write(CONNECT + b"\x82\6\0\1\0\1t\0")
        tool.stdin.flush()
        assert tool.stdout.read(4 + 5 + 7 + 100_000).endswith(b"x" * 100_000)
        tool.stdin.write(b"\xe0\0")
    lines = trace.read_text().splitlines()
    received = (n for n, line in enumerate(lines) if line.startswith("<<<") and "RecordH" in line)
    largest = max(int("".join(lines[n + 1].split()[3:]), 16) for n in received)
    assert limit <= largest <= limit + 64


def bridge_to(serve, hub, host, ca):
    url = f"mqtts://{host}:{hub.port}"
    table = f"name = 'up', url = '{url}', tls.ca = '{ca}', out = [{{ filter = 'a' }}]"
    return serve(settings=f"bridge = [{{ {table} }}]")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
@pytest.mark.parametrize(("make", "ca"), [(Recipes.issued, "ca"), (Recipes.self_signed, "server")])
def test_a_bridge_accepts_a_server_with_only_a_common_name(serve, recipes, host, make, ca):
    make(recipes, "server", host)
    edge = bridge_to(serve, serve(recipes.listener()), host, recipes.crt(ca))
    edge.logged("a bridge has connected")


@pytest.mark.parametrize(
    ("host", "recipe", "words"),
    [
        ("localhost", {"subject": "other"}, "not for the host name"),
        ("localhost", {"extension": "subjectAltName=DNS:other"}, "not for the host name"),
        ("127.0.0.1", {"subject": "127.0.0.2"}, "not for the IP address"),
        ("127.0.0.1", {"extension": "subjectAltName=IP:127.0.0.2"}, "not for the IP address"),
        ("127.0.0.1", {"options": "-days -1"}, "it has expired"),
        ("127.0.0.1", {"by": "stranger"}, "its issuer is not trusted"),
    ],
)
def test_a_bridge_says_why_it_refuses_a_server(serve, recipes, host, recipe, words):
    recipes.self_signed("stranger")
    recipes.issued("server", **{"subject": host, **recipe})
    hub = serve(recipes.listener())
    edge = bridge_to(serve, hub, host, recipes.crt("ca"))
    eventually(words, lambda: words in edge.log.read_text())
    assert not hub.events("connected")


@pytest.mark.parametrize("issuer", ["ca", "renewed"])
def test_two_authorities_of_one_name_are_both_trusted_and_no_third(serve, recipes, issuer):
    recipes.self_signed("renewed", "ca")
    recipes.self_signed("forged", "ca")
    recipes.join("both", "ca", "renewed")
    recipes.issued("server", "localhost", by=issuer)
    recipes.issued("device", by=issuer)
    recipes.issued("expired", by=issuer, options="-days -1")
    recipes.issued("intruder", by="forged")
    assert user_of(serve(recipes.listener("both")), recipes.context("device")) == "device"
    for name in ["expired", "intruder"]:
        cause = refusal_of(serve(recipes.listener("both")), recipes.context(name))
        assert "invalid peer certificate" in cause
    hub = serve(recipes.listener())
    bridge_to(serve, hub, "localhost", recipes.crt("both")).logged("a bridge has connected")
    misled = bridge_to(serve, hub, "127.0.0.1", recipes.crt("both"))
    eventually("the refusal", lambda: "not for the IP address" in misled.log.read_text())


def test_a_bridge_sends_the_host_name_and_its_alpn_names(serve, recipes, cleanup):
    recipes.issued("server", "localhost")
    context, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(recipes.crt("server"), recipes.key("server"))
    context.set_alpn_protocols(["second"])
    context.sni_callback = lambda _link, name, _context: names.append(name)
    hub = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    hub.settimeout(PATIENCE)
    serve(
        settings=f"[[bridge]]\nname = 'up'\nurl = 'mqtts://localhost:{hub.getsockname()[1]}'\n"
        f"tls = {{ ca = '{recipes.crt('ca')}', alpn = ['first', 'second'] }}\n"
        "out = [{ filter = 'a' }]"
    )
    with context.wrap_socket(hub.accept()[0], server_side=True) as link:
        assert (names, link.selected_alpn_protocol()) == (["localhost"], "second")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("-newkey rsa:1024 -nodes", "server.crt: a certificate's key is too small"),
        ("-newkey rsa:2048 -passout pass:secret", "server.key: expected a private key"),
    ],
)
def test_check_refuses_a_weak_or_locked_key(divvy, recipes, key, words):
    recipes.issued("server", key=key)
    config = recipes.folder / "divvy.toml"
    config.write_text(f"[[listener]]\nbind = '127.0.0.1:0'\n{recipes.listener()}")
    command = [divvy, "check", "--config", config]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=PATIENCE)
    assert result.returncode != 0
    assert words in result.stderr
