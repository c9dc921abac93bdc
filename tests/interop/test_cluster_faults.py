"""A cluster under load loses no acknowledged job, and completes no QoS 2 job twice.

Without $DIVVY_FAULTS this runs the `SHORT` set. With it, that many faults are drawn from all of
them, by the seed in $DIVVY_SEED.
"""

import os
import random
import shutil
import time

from cluster import within_patience
from ledger import GROUPS, Ledger


class Faults:
    """Each leaves its damage for `Cluster.recover` to end."""

    def __init__(self, cluster, ledger, chance):
        self._cluster, self._ledger, self._chance = cluster, ledger, chance

    def _fail_over(self, leader):
        self._cluster.leader(among=self._cluster.others(leader))
        self._ledger.await_progress()

    def _any_machine(self):
        return self._chance.choice(self._cluster.machines)

    def _a_while(self):
        """Around the timeouts of divvy's election and NATS's, so that it ends in mid-change."""
        time.sleep(self._chance.uniform(0.5, 6))

    def kill_leader(self, leader):
        leader.divvy.kill()
        self._fail_over(leader)

    def restart_leader_at_once(self, leader):
        leader.divvy.kill()

    def stop_leader(self, leader):
        leader.divvy.stop()
        self._fail_over(leader)

    def _hand_over(self, asked, *to):
        """On a busy machine an election may get in the way."""
        within_patience("a handover", lambda: not asked.run("cluster", "handover", *to).returncode)

    def hand_over(self, _leader):
        self._hand_over(self._any_machine())

    def kill_leaders_machine(self, leader):
        leader.divvy.kill()
        leader.nats.kill()
        self._fail_over(leader)

    def kill_a_server(self, _leader):
        self._any_machine().nats.kill()
        self._ledger.await_progress()

    def freeze_leader(self, leader):
        leader.divvy.freeze()
        self._fail_over(leader)

    def freeze_leader_briefly(self, leader):
        leader.divvy.freeze()
        time.sleep(self._chance.uniform(0.8, 2.6))

    def freeze_a_machine(self, _leader):
        machine = self._any_machine()
        machine.divvy.freeze()
        machine.nats.freeze()
        self._ledger.await_progress()

    def cut_off_leaders_machine(self, leader):
        self._cluster.router.drop("forward", f"ip saddr {leader.host}", f"ip daddr {leader.host}")
        self._fail_over(leader)
        within_patience("the old leader to stand by", lambda: not leader.leads)

    def cut_leader_from_nats(self, leader):
        leader.namespace.drop("output", "tcp dport 4222")
        self._fail_over(leader)

    def lose_answers_to_leader(self, leader):
        """Its records are stored, and it does not learn so."""
        leader.namespace.drop("input", "tcp sport 4222")
        self._a_while()

    def cut_off_a_server(self, _leader):
        """Nodes still reach it, and it answers their reads with what it has."""
        self._any_machine().namespace.drop("input", "tcp dport 6222", "tcp sport 6222")
        self._ledger.await_progress()

    def cut_one_link(self, _leader):
        one, other = (machine.host for machine in self._chance.sample(self._cluster.machines, 2))
        self._cluster.router.drop("forward", f"ip saddr {one} ip daddr {other}")
        self._a_while()

    def lose_the_majority(self, leader):
        for machine in self._chance.sample(self._cluster.machines, 2):
            machine.nats.kill()
        self._a_while()

    def wipe_leader(self, leader):
        """It has to rebuild from a stream that has been trimmed, and then lead with what it got."""
        leader.divvy.kill()
        shutil.rmtree(leader.data)
        self._fail_over(leader)
        self._cluster.recover()
        self._hand_over(leader, leader.name)

    def replace_a_machine(self, _leader):
        machine = self._any_machine()
        machine.divvy.kill()
        machine.nats.kill()
        shutil.rmtree(machine.data)
        shutil.rmtree(machine.nats_data)
        self._ledger.await_progress()

    def kill_everything(self, _leader):
        programs = self._cluster.nodes + self._cluster.servers
        for program in programs:
            program.freeze()
        for program in programs:
            program.kill()


ALL = [fault for name, fault in vars(Faults).items() if not name.startswith("_")]
SHORT = [
    Faults.freeze_leader,
    Faults.cut_off_leaders_machine,
    Faults.kill_leaders_machine,
    Faults.wipe_leader,
    Faults.kill_everything,
]


def test_no_acknowledged_job_is_lost(cluster, cleanup):
    chance = random.Random(int(os.environ.get("DIVVY_SEED", "1")))
    count = int(os.environ.get("DIVVY_FAULTS", "0"))
    rounds = (chance.sample(ALL, len(ALL)) for _ in range(count // len(ALL) + 1))
    plan = [fault for faults in rounds for fault in faults][:count] or SHORT

    cluster = cluster(GROUPS, "trim_size = '256KiB'\ncommit_timeout = '5s'")
    cluster.recover()
    ledger = Ledger(cluster)
    cleanup.callback(ledger.close)
    faults, trims = Faults(cluster, ledger, chance), 0
    for number, fault in enumerate(plan, 1):
        ledger.await_progress()
        leader, started = cluster.recover(), time.monotonic()
        trims = max(trims, leader.metric("cluster_trims_total"))
        print(f"{time.strftime('%X')} {number}: {fault.__name__}, led by {leader.name}", end="")
        fault(faults, leader)
        lasted = time.monotonic() - started
        cluster.recover()
        print(f", for {lasted:.1f} s, whole after {time.monotonic() - started:.1f} s", flush=True)

    ledger.await_progress()
    print(f"{ledger.settle()} acknowledged jobs, {len(plan)} faults")
    assert trims, "the stream was never trimmed"
