"""Publishers and workers that follow a cluster's lead, and the account of their jobs."""

import itertools
import threading
import time
from collections import Counter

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
WINDOW = 20
KEEP_ALIVE = 3


class Roamer(threading.Thread):
    """A paho client that tries one node after another, and resumes its session."""

    def __init__(self, cluster, name, keep_alive=KEEP_ALIVE, persistent=True):
        super().__init__(name=name, daemon=True)
        self._cluster, self._keep_alive, self._persistent = cluster, keep_alive, persistent
        self.stopping = threading.Event()
        self.has_connected = False
        self.faults = []
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, protocol=mqtt.MQTTv5)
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
                try:
                    self.paho.connect(next(machines).host, 1883, self._keep_alive, **options)
                except OSError:
                    continue
                while not self.stopping.is_set() and self.paho.loop(0.02) == mqtt.MQTT_ERR_SUCCESS:
                    if self.paho.is_connected():
                        self.work()


class Publisher(Roamer):
    """Sends numbered jobs, at most `rate` in a second. paho sends the unanswered ones again."""

    def __init__(self, cluster, name, topic, rate, size, **options):
        super().__init__(cluster, name, **options)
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
    def __init__(self, cluster, name, topic, **options):
        super().__init__(cluster, name, **options)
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
        self.publishers = [
            Publisher(cluster, "once", "now/1", rate=30, size=2000),
            Publisher(cluster, "exactly", "now/2", rate=30, size=100),
            Publisher(cluster, "kept", "later/1", rate=10, size=100),
            Publisher(cluster, "kept-exactly", "later/2", rate=5, size=100),
            # It stays with a leader that is frozen, and so hears whatever that says as it thaws.
            Publisher(cluster, "loyal", "later/1", rate=5, size=100, keep_alive=600),
        ]
        self.workers = [
            Worker(cluster, "steady", "now/1"),
            Worker(cluster, "forgetful", "now/1", persistent=False),
            Worker(cluster, "left", "now/2"),
            Worker(cluster, "right", "now/2"),
        ]
        for client in self.publishers + self.workers:
            client.start()

    def await_progress(self, publishers=None):
        """Until each has had more answers than can have been on their way."""
        publishers = publishers or self.publishers[:2]
        goals = [(it, len(it.acknowledged) + WINDOW + 1) for it in publishers]
        within_patience("answers", lambda: all(len(it.acknowledged) >= goal for it, goal in goals))

    def settle(self):
        """Checks every job, and returns how many were acknowledged."""
        for publisher in self.publishers:
            publisher.is_publishing = False
        for qos in (1, 2):
            self.workers.append(Worker(self._cluster, f"late-{qos}", f"later/{qos}"))
            self.workers[-1].start()
        within_patience("the last answers", lambda: not any(p.unanswered for p in self.publishers))
        acknowledged = {job for publisher in self.publishers for job in publisher.acknowledged}
        within_patience("empty groups", self._is_drained)
        self.close()

        done = Counter(job for worker in self.workers for job in worker.done)
        lost = acknowledged - done.keys()
        assert not lost, f"acknowledged jobs were lost: {sorted(lost)}"
        twice = [job for job, count in done.items() if count > 1 and job[0].endswith("2")]
        assert not twice, f"QoS 2 jobs were done twice: {twice}"
        faults = [fault for client in self.publishers + self.workers for fault in client.faults]
        assert not faults, faults
        return len(acknowledged)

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
