"""The Dockerfile's and the Kubernetes example's conditions, without building an image.

The root holds only the binary, its libraries and the configuration, and is mounted read-only. The
user, the volume and the commands are read from the Dockerfile. Addresses are moved to loopback.
"""

import http.client
import json
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from harness import PATIENCE, eventually

PROJECT = Path(__file__).parents[2]
DOCKERFILE = (PROJECT / "Dockerfile").read_text()
MANIFEST = (PROJECT / "packaging/container/kubernetes.yaml").read_text()
LOOPBACK = {"DIVVY__LISTENER__0__BIND": "127.0.0.1:0", "DIVVY__ADMIN__BIND": "127.0.0.1:0"}

# The mounts exist only for the one process. `env -i` takes the variables that follow the script.
ENTER = """
root=$1 volume=$2 inside=$3; shift 3
mount --bind "$root" "$root"
mount --options remount,bind,ro "$root"
mount --bind "$volume" "$root$inside"
exec env -i "$@"
"""


def can_mount():
    trial = ["unshare", "--mount", "true"]
    return os.geteuid() == 0 and subprocess.run(trial, check=False).returncode == 0


pytestmark = pytest.mark.skipif(not can_mount(), reason="needs root and a mount namespace")


def instruction(name):
    value = re.search(rf"^{name} (?:.*CMD )?(.*)$", DOCKERFILE, re.MULTILINE)[1]
    return json.loads(value) if value.startswith("[") else value


class Container:
    def __init__(self, binary, folder, cleanup):
        self.root, self.volume, self.log = folder / "root", folder / "volume", folder / "log"
        self.cleanup = cleanup
        self.variables = {}
        libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", binary], text=True))
        for library in libraries:
            self.add(library, library)
        self.add(binary, instruction("ENTRYPOINT")[0])
        source, target = re.search(r"^COPY (\S+toml) (\S+)$", DOCKERFILE, re.MULTILINE).groups()
        self.config = self.add(PROJECT / source, target)
        (self.root / instruction("VOLUME")[0][1:]).mkdir(parents=True)
        self.volume.mkdir(mode=0o700)
        owner = tuple(map(int, instruction("USER").split(":")))
        assert 0 not in owner
        os.chown(self.volume, *owner)
        # So that it is the read-only mount that stops a write, and not a permission.
        os.chown(self.root, *owner)

    def add(self, source, inside):
        target = self.root / inside[1:]
        target.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, target))

    def command(self, arguments):
        places = [self.root, self.volume, *instruction("VOLUME")]
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        chroot = [shutil.which("chroot"), f"--userspec={instruction('USER')}", "--groups="]
        shell = ["unshare", "--mount", "sh", "-ec", ENTER, "sh"]
        return [*shell, *places, *variables, *chroot, self.root, *arguments]

    def divvy(self, *arguments, status=0, stdin=""):
        command = self.command([*instruction("ENTRYPOINT"), *arguments])
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def start(self):
        self.variables |= LOOPBACK
        with self.log.open("w") as log:
            command = self.command(instruction("ENTRYPOINT") + instruction("CMD"))
            self.process = subprocess.Popen(command, stderr=log)
        self.cleanup.callback(self.process.wait)
        self.cleanup.callback(self.process.kill)
        self.address = self.logged_address("listening")

    def logged_address(self, message):
        def search():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(rf"{message}.*?(127\.0\.0\.1:\d+)\D", self.log.read_text())

        return eventually(message, search)[1]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        assert not re.search("WARN|ERROR", self.log.read_text())


@pytest.fixture
def container(divvy, tmp_path, cleanup):
    return Container(divvy, tmp_path, cleanup)


def test_the_image_admits_no_one_until_it_is_told_whom(container):
    assert "without a login" in container.divvy("check", *instruction("CMD")[1:], status=1)


def test_the_image_keeps_its_data_on_its_volume_and_its_commands_work(container):
    container.variables["DIVVY__LISTENER__0__ALLOW_ANONYMOUS"] = "true"
    container.start()
    subprocess.run(container.command(instruction("HEALTHCHECK")), check=True)
    container.divvy("groups", "add", "$queue/jobs")
    container.divvy("spout", "--broker", container.address, "jobs", "first")
    assert "Reloaded" in container.divvy("reload")
    assert "Read-only file system" in container.divvy("backup", "/backup", status=1)
    container.divvy("backup", "/var/lib/divvy/backup")
    container.stop()

    for data_dir in ("/var/lib/divvy", "/var/lib/divvy/backup"):
        container.variables["DIVVY__DATA_DIR"] = data_dir
        container.start()
        assert "first" in container.divvy("groups", "peek", "$queue/jobs")
        container.stop()


def test_the_kubernetes_example_starts_and_passes_its_probes(container):
    config = re.search(r"divvy\.toml: \|\n(.*?)^---", MANIFEST, re.MULTILINE | re.DOTALL)[1]
    container.config.write_text(textwrap.dedent(config))
    container.divvy("passwd", "/var/lib/divvy/passwd", "alice", stdin="secret\n")
    (container.volume / "passwd").rename(container.config.with_name("passwd"))
    container.variables = dict(re.findall(r"name: (DIVVY\w+)\s+value: (\w+)", MANIFEST))
    container.variables["DIVVY_PORT"] = "tcp://10.96.0.5:1883"
    assert f"runAsUser: {instruction('USER').split(':')[0]}\n" in MANIFEST
    container.divvy("check", *instruction("CMD")[1:])
    container.start()

    def probe(path):
        connection = http.client.HTTPConnection(container.logged_address("serving the API"))
        container.cleanup.callback(connection.close)
        connection.request("GET", path, headers={"Host": "10.244.0.7:9883"})
        return connection.getresponse().status

    eventually("readiness", lambda: probe("/readyz") == 200)
    assert [probe(path) for path in re.findall(r"httpGet: { path: (\S+),", MANIFEST)] == [200] * 3
    assert probe("/metrics") == 401
    container.divvy("groups", "add", "$queue/jobs")
    login = ("--user", "alice", "--password", "secret")
    container.divvy("spout", "--broker", container.address, *login, "jobs")
    container.stop()
