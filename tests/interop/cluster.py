"""Three machines, each with a NATS server and a node, on the files of `divvy cluster init`."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

from network import Namespace, Router

NATS_SERVER = os.environ.get("NATS_SERVER") or Path(__file__).parents[2] / "target/nats/nats-server"
# NATS alone may take 10 s to elect a leader, and longer on a busy machine.
PATIENCE = 90
# The least that docs/cluster.md says a node needs.
PERMISSIONS = (
    'permissions: { subscribe: ["divvy.plant.*", "_INBOX.>"], '
    'publish: ["divvy.plant.*", "$JS.API.STREAM.*.plant", "$JS.API.DIRECT.GET.plant"] }'
)
LINK_PORT = 7883
# With these, the lead moves only if it is handed over.
STEADY = "election_timeout = '10m'\ncommit_timeout = '20m'"
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def within_patience(what, attempt):
    """Repeats `attempt` until it gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (outcome := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return outcome


def replace_in(file: Path, old, new):
    text = file.read_text()
    assert old in text, f"{old} is not in {file}"
    file.write_text(text.replace(old, new))


class Program:
    """A process that can be started again. It does not outlive the test's own."""

    def __init__(self, namespace, log: Path, *command):
        self._namespace, self._command, self.log = namespace, command, log
        self.process = None

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with self._namespace.entered(), self.log.open("a") as log:
            command = ["setpriv", "--pdeathsig", "KILL", *self._command]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, self.log.read_text()

    def wait(self):
        status, self.process = self.process.wait(PATIENCE), None
        return status

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def recover(self):
        """Thaws it or starts it. It must not have ended by itself."""
        if self.process is None:
            return self.start()
        assert self.is_running, self.log.read_text()[-4000:]
        self.process.send_signal(signal.SIGCONT)

    def logged(self, words):
        within_patience(f"{words!r} in {self.log}", lambda: words in self.log.read_text())


class Machine:
    port = 1883

    def __init__(self, binary, folder: Path, router: Router, number):
        self.binary, self.folder, self.name = binary, folder, folder.name
        self.namespace = Namespace()
        self.host = router.attach(self.namespace, number)
        self.config, self.nats_config = folder / "divvy.toml", folder / "nats.conf"
        self.data, self.nats_data = folder / "data", folder / "nats"
        log, nats_log = folder / "divvy.log", folder / "nats.log"
        self.divvy = Program(self.namespace, log, binary, "--config", self.config)
        self.nats = Program(self.namespace, nats_log, NATS_SERVER, "--config", self.nats_config)

    def install(self, settings, cluster_keys):
        """Moves the paths of a real machine into its folder, and narrows what divvy may do."""
        replace_in(self.nats_config, "/etc/divvy", str(self.folder))
        replace_in(self.nats_config, "/var/lib/divvy-nats", str(self.nats_data))
        secret = (self.folder / "nats.secret").read_text().strip()
        login = f'user: "divvy", password: "{secret}"'
        replace_in(self.nats_config, login, f"users: [{{ {login}, {PERMISSIONS} }}]")
        text = self.config.read_text()
        self.config.write_text(f"data_dir = 'data'\n{text}{cluster_keys}\n{settings}\n")

    @property
    def has_link(self):
        return f":{LINK_PORT}" in self.config.read_text()

    def set_link(self, keys=""):
        """Replaces `bind`, `advertise` and `secret_file` in its [cluster] table."""
        link = rf"(?m)^(bind = .*:{LINK_PORT}.*|advertise = .*|secret_file = .*)\n"
        text = re.sub(link, "", self.config.read_text())
        self.config.write_text(text.replace("[cluster]\n", f"[cluster]\n{keys}\n"))

    def run(self, *arguments):
        """One of the operator's commands."""
        with self.namespace.entered():
            command = [self.binary, *arguments, "--config", self.config]
            return subprocess.run(command, capture_output=True, text=True, check=False)

    def command(self, *arguments):
        """Like `run`, but it has to succeed. Returns what it prints."""
        outcome = self.run(*arguments)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def get(self, path, token=None, method="GET"):
        """The status and body from its admin port. 0 if it does not answer."""
        try:
            token = token or (self.data / "admin.token").read_text().strip()
            headers = {"Authorization": f"Bearer {token}"}
            url = f"http://127.0.0.1:9883{path}"
            request = urllib.request.Request(url, headers=headers, method=method)
            with self.namespace.entered(), HTTP.open(request, timeout=2) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def view(self):
        status, body = self.get("/api/v1/cluster")
        return json.loads(body) if status == 200 else None

    def metric(self, name):
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.split()[1]) for line in lines if line.startswith(f"divvy_{name} "))

    @property
    def serves(self):
        return self.get("/readyz")[0] == 200

    @property
    def leads(self):
        """Only a broker has that metric, and a single one has it too."""
        return "\ndivvy_connections " in self.get("/metrics")[1] and self.serves


class Cluster:
    """Nothing runs until it is started. `settings` are tables to add to each node's file."""

    def __init__(self, binary, folder: Path, settings="", cluster_keys=""):
        self.router = Router()
        self.machines = [
            Machine(binary, folder / name, self.router, number)
            for number, name in enumerate("abc", 1)
        ]
        hosts = [machine.host for machine in self.machines]
        init = [binary, "cluster", "init", "--name", "plant", "--to", folder, *hosts]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
        self.login = ("app", (folder / "app.password").read_text().strip())
        for machine in self.machines:
            machine.install(settings, cluster_keys)
        self.servers = [machine.nats for machine in self.machines]
        self.nodes = [machine.divvy for machine in self.machines]

    def recover(self):
        """Ends every fault, and returns the leader once all is well."""
        for namespace in [self.router, *(machine.namespace for machine in self.machines)]:
            namespace.heal()
        for program in self.servers + self.nodes:
            program.recover()
        within_patience("a whole cluster", lambda: all(map(self._is_well, self.machines)))
        return self.leader()

    def _is_well(self, machine):
        assert machine.divvy.is_running, machine.divvy.log.read_text()[-4000:]
        view = machine.view()
        return (
            view
            and view["leader"]
            and view["stream"]
            and view["stream"]["current_replicas"] == 3
            and [node["ready"] for node in view["nodes"]] == [True] * 3
            and (machine.serves or not (machine.has_link and self._named(view["leader"]).has_link))
        )

    def _named(self, name):
        return next(machine for machine in self.machines if machine.name == name)

    def leader(self, among=None):
        def only_one():
            leading = [machine for machine in among or self.machines if machine.leads]
            return leading[0] if len(leading) == 1 else None

        return within_patience("a leader", only_one)

    def others(self, machine):
        return [other for other in self.machines if other is not machine]

    def close(self):
        for machine in self.machines:
            machine.divvy.kill()
            machine.nats.kill()
            machine.namespace.close()
            if machine.divvy.log.exists():
                print(f"--- {machine.name}", machine.divvy.log.read_text()[-6000:], sep="\n")
        self.router.close()
