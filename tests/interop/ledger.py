"""Publishers and workers on every node of a cluster, and the account of their jobs."""

import itertools
import threading
import time
from collections import Counter
from functools import partial

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from cluster import within_patience

# The workers of `later` come only at the end, so its jobs have to outlast every fault and trim.
GROUPS = "".join(
    f"[[group]]\nname = 'g'\nfilter = '{topic}'\nkeep = true\nmax_attempts = 10000\n"
    "max_retry_delay = '1s'\n"
    for topic in ["now/1", "now/2", "later/1", "later/2"]
)
WINDOW = 10
KEEP_ALIVE = 3


class Roamer(threading.Thread):
    """A paho client that starts at its `home`, then tries one node after another, and resumes."""

    def __init__(self, cluster, home, name, keep_alive=KEEP_ALIVE, persistent=True):
        super().__init__(name=f"{name}-{home.name}", daemon=True)
        self._home, self.is_homebound = home, True
        self._cluster, self._keep_alive, self._persistent = cluster, keep_alive, persistent
        self.stopping = threading.Event()
        self.has_connected = False
        self.faults = []
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, self.name, protocol=mqtt.MQTTv5)
        self.paho.username_pw_set(*cluster.login)
        self.paho.connect_timeout = 1
        self.paho.on_connect = self._on_connect

    def _on_connect(self, _client, _data, flags, reason, _properties):
        if reason.is_failure:
            if reason != "Server unavailable":
                self.faults.append(f"{self.name} was refused: {reason}")
            return
        if self._persistent and self.has_connected and not flags.session_present:
            self.faults.append(f"{self.name} has lost its session")
        self.has_connected = True
        self.connected()

    def connected(self):
        pass

    def work(self):
        pass

    def _remember_releases(self):
        """After a refused attempt, paho 2.2 would send a PUBLISH again whose PUBREL it has sent.

        That breaks [MQTT-4.3.3-6], and to any broker it is a new message.
        """
        for message in self.paho._out_messages.values():
            if message.state == mqtt.mqtt_ms_resend_pubrel:
                message.state = mqtt.mqtt_ms_wait_for_pubcomp

    def run(self):
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = 86400 if self._persistent else 0
        options = {"clean_start": not self._persistent, "properties": properties}
        machines = itertools.cycle(self._cluster.machines)
        with self._cluster.router.entered():
            while not self.stopping.wait(0.05):
                self._remember_releases()
                machine = self._home if self.is_homebound else next(machines)
                try:
                    self.paho.connect(machine.host, 1883, self._keep_alive, **options)
                except OSError:
                    continue
                while not self.stopping.is_set() and self.paho.loop(0.02) == mqtt.MQTT_ERR_SUCCESS:
                    if not self.paho.is_connected():
                        continue
                    if machine is self._home:
                        self.is_homebound = False
                    elif self.is_homebound:
                        break
                    self.work()


class Publisher(Roamer):
    """Sends numbered jobs, at most `rate` in a second. paho sends the unanswered ones again."""

    def __init__(self, cluster, home, name, topic, rate, size, **options):
        super().__init__(cluster, home, name, **options)
        self._topic, self._pause, self._size = topic, 1 / rate, size
        self._numbers, self._next_at = itertools.count(), 0
        self.is_publishing = True
        self.unanswered, self.acknowledged = {}, []
        self.paho.max_inflight_messages = 0
        self.paho.on_publish = self._on_answer

    def work(self):
        now = time.monotonic()
        self._next_at = max(self._next_at, now - 0.1)
        while self.is_publishing and len(self.unanswered) < WINDOW and self._next_at < now:
            job = f"{self.name}-{next(self._numbers)}"
            sent = self.paho.publish(self._topic, job.ljust(self._size), int(self._topic[-1]))
            self.unanswered[sent.mid] = (self._topic, job)
            self._next_at += self._pause

    def _on_answer(self, _client, _data, packet_id, reason, _properties):
        # PUBCOMP says this to a PUBREL that is sent again after the exchange has ended.
        if not reason.is_failure or reason == "Packet identifier not found":
            self.acknowledged.append(self.unanswered[packet_id])
        del self.unanswered[packet_id]


class Worker(Roamer):
    def __init__(self, cluster, home, name, topic, **options):
        super().__init__(cluster, home, name, **options)
        self._topic, self._is_subscribed, self.done = topic, False, []
        self.paho.on_message = lambda _client, _data, job: self.done.append(
            (job.topic, job.payload.decode().strip())
        )
        self.paho.on_subscribe = self._on_subscribe

    def _on_subscribe(self, *_):
        self._is_subscribed = self._persistent

    def connected(self):
        if not self._is_subscribed:
            self.paho.subscribe(f"$share/g/{self._topic}", int(self._topic[-1]))


class Ledger:
    """A topic ends in the QoS of its jobs."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._busy, self.publishers, self.workers = [], [], []
        for home in cluster.machines:
            publisher, worker = partial(Publisher, cluster, home), partial(Worker, cluster, home)
            self._busy += [
                publisher("once", "now/1", rate=10, size=2000),
                publisher("exactly", "now/2", rate=10, size=100),
            ]
            self.publishers += [
                publisher("kept-exactly", "later/2", rate=2, size=100),
                # It stays with a node that is frozen, and so hears whatever that says as it thaws.
                publisher("loyal", "later/1", rate=5, size=100, keep_alive=600),
            ]
            self.workers += [
                worker("steady", "now/1"),
                worker("forgetful", "now/1", persistent=False),
                worker("exact", "now/2"),
            ]
        self.publishers += self._busy
        for client in self.publishers + self.workers:
            client.start()

    def spread(self):
        """Brings each client back to its own node. Faults drive them to the nodes that last."""
        clients = self.publishers + self.workers
        for client in clients:
            client.is_homebound = True
        within_patience("clients at home", lambda: not any(it.is_homebound for it in clients))

    def await_progress(self):
        """Until each busy publisher has had more answers than can have been on their way."""
        goals = [(it, len(it.acknowledged) + WINDOW + 1) for it in self._busy]
        within_patience("answers", lambda: all(len(it.acknowledged) >= goal for it, goal in goals))

    def settle(self):
        """Checks every job, and returns how many were acknowledged, and how many were repeated."""
        for publisher in self.publishers:
            publisher.is_publishing = False
        for qos, home in enumerate(self._cluster.others(self._cluster.leader()), 1):
            self.workers.append(Worker(self._cluster, home, f"late-{qos}", f"later/{qos}"))
            self.workers[-1].start()
        within_patience("the last answers", lambda: not any(p.unanswered for p in self.publishers))
        acknowledged = {job for publisher in self.publishers for job in publisher.acknowledged}
        within_patience("empty groups", self._is_drained)
        self.close()

        done = Counter(job for worker in self.workers for job in worker.done)
        lost = acknowledged - done.keys()
        assert not lost, f"acknowledged jobs were lost: {sorted(lost)}"
        repeated = [job for job, count in done.items() if count > 1]
        twice = [job for job in repeated if job[0].endswith("2")]
        assert not twice, f"QoS 2 jobs were done twice: {twice}"
        faults = [fault for client in self.publishers + self.workers for fault in client.faults]
        assert not faults, faults
        return len(acknowledged), len(repeated)

    def _is_drained(self):
        leader = self._cluster.leader()
        status, text = leader.get("/metrics")
        owed = (
            "divvy_backlog_messages",
            "divvy_delayed_messages",
            "divvy_group_in_flight_messages",
        )
        counts = [line.split()[-1] for line in text.splitlines() if line.startswith(owed)]
        return status == 200 and set(counts) == {"0"}

    def close(self):
        for client in self.publishers + self.workers:
            client.stopping.set()
        for client in self.publishers + self.workers:
            client.join()
