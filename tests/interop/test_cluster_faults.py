"""A cluster under load loses no acknowledged job, and completes no QoS 2 job twice.

Each fault finds publishers and workers on every node. Without $DIVVY_FAULTS this runs the `SHORT`
set. With a number there, that many faults are drawn from all of them, by the seed in $DIVVY_SEED.
It may also name faults, with commas between them.
"""

import os
import random
import shutil
import time

from cluster import LINK_PORT, within_patience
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

    def _a_standby(self, leader):
        return self._chance.choice(self._cluster.others(leader))

    def _cut_off(self, machine):
        self._cluster.router.drop("forward", f"ip saddr {machine.host}", f"ip daddr {machine.host}")

    def _cut_links(self, machine):
        machine.namespace.drop("input", f"tcp sport {LINK_PORT}", f"tcp dport {LINK_PORT}")
        machine.namespace.drop("output", f"tcp sport {LINK_PORT}", f"tcp dport {LINK_PORT}")

    def _do_without(self, standby):
        """On a busy machine it may be elected meanwhile."""
        within_patience("an unready standby", lambda: not standby.serves or standby.leads)
        self._ledger.await_progress()

    def _a_while(self):
        """Around the timeouts of divvy's election, its links and NATS, so that it ends in mid-change."""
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
        self._cut_off(leader)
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

    def cut_one_route(self, _leader):
        one, other = (machine.host for machine in self._chance.sample(self._cluster.machines, 2))
        self._cluster.router.drop("forward", f"ip saddr {one} ip daddr {other}")
        self._a_while()

    def kill_standby(self, leader):
        self._a_standby(leader).divvy.kill()
        self._ledger.await_progress()

    def stop_standby(self, leader):
        self._a_standby(leader).divvy.stop()
        self._ledger.await_progress()

    def freeze_standby(self, leader):
        """As it thaws, it has packets of clients that have since resumed elsewhere."""
        self._a_standby(leader).divvy.freeze()
        self._ledger.await_progress()

    def freeze_standby_briefly(self, leader):
        self._a_standby(leader).divvy.freeze()
        time.sleep(self._chance.uniform(2, 4))

    def cut_off_standbys_machine(self, leader):
        standby = self._a_standby(leader)
        self._cut_off(standby)
        self._do_without(standby)

    def cut_standbys_link(self, leader):
        """It still hears the leader through NATS."""
        standby = self._a_standby(leader)
        self._cut_links(standby)
        self._do_without(standby)

    def cut_all_links(self, leader):
        self._cut_links(leader)
        self._ledger.await_progress()

    def lose_answers_on_a_link(self, leader):
        """The leader takes its clients' jobs, and they do not learn so."""
        self._a_standby(leader).namespace.drop("input", f"tcp sport {LINK_PORT}")
        self._a_while()

    def hand_over_behind_a_standbys_back(self, leader):
        """It keeps its link and loses NATS, so it does not hear who leads next."""
        standby, successor = self._chance.sample(self._cluster.others(leader), 2)
        standby.namespace.drop("output", "tcp dport 4222")
        self._ledger.await_progress()
        self._hand_over(leader, successor.name)
        self._do_without(standby)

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
    Faults.freeze_standby,
    Faults.cut_standbys_link,
    Faults.wipe_leader,
    Faults.kill_everything,
]


def choose_faults(chance):
    wanted = os.environ.get("DIVVY_FAULTS") or "0"
    if not wanted.isdigit():
        return [getattr(Faults, name) for name in wanted.split(",")]
    count = int(wanted)
    rounds = (chance.sample(ALL, len(ALL)) for _ in range(count // len(ALL) + 1))
    return [fault for faults in rounds for fault in faults][:count] or SHORT


def test_no_acknowledged_job_is_lost(cluster, cleanup):
    chance = random.Random(int(os.environ.get("DIVVY_SEED", "1")))
    plan = choose_faults(chance)

    cluster = cluster(GROUPS, "trim_size = '256KiB'\ncommit_timeout = '5s'")
    cluster.recover()
    ledger = Ledger(cluster)
    cleanup.callback(ledger.close)
    faults, trims = Faults(cluster, ledger, chance), 0
    for number, fault in enumerate(plan, 1):
        ledger.spread()
        ledger.await_progress()
        leader, started = cluster.recover(), time.monotonic()
        trims = max(trims, leader.metric("cluster_trims_total"))
        print(f"{time.strftime('%X')} {number}: {fault.__name__}, led by {leader.name}", end="")
        fault(faults, leader)
        lasted = time.monotonic() - started
        cluster.recover()
        print(f", for {lasted:.1f} s, whole after {time.monotonic() - started:.1f} s", flush=True)

    ledger.await_progress()
    acknowledged, repeated = ledger.settle()
    print(f"{len(plan)} faults, {acknowledged} acknowledged jobs, {repeated} repeated at QoS 1")
    assert trims, "the stream was never trimmed"
