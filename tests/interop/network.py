"""Machines on one machine: network namespaces that are joined by a router, which can drop packets.

The namespaces have no names, so they end with the test's process. They need root.
"""

import contextlib
import ctypes
import os
import subprocess

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def open_current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def returning():
    home = open_current()
    try:
        yield
    finally:
        call(libc.setns, home, CLONE_NEWNET)
        os.close(home)


class Namespace:
    def __init__(self):
        with returning():
            call(libc.unshare, CLONE_NEWNET)
            self._descriptor = open_current()
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self.run("ip link set lo up")

    @contextlib.contextmanager
    def entered(self):
        """For this thread, and the threads and processes that it starts meanwhile."""
        with returning():
            call(libc.setns, self._descriptor, CLONE_NEWNET)
            yield

    def run(self, script):
        with self.entered():
            subprocess.run(["sh", "-ec", script], check=True)

    def drop(self, hook, *rules):
        """Until `heal`. Each rule is an expression of nftables."""
        drops = " ".join(f"{rule} drop;" for rule in rules)
        chain = f"chain {hook} {{ type filter hook {hook} priority 0; {drops} }}"
        self.run(f"nft 'table inet faults {{ {chain}; }}'")

    def heal(self):
        self.run("nft flush ruleset")

    def close(self):
        os.close(self._descriptor)


class Router(Namespace):
    """Clients run here, so they reach a machine that is cut off from the others."""

    def __init__(self):
        super().__init__()
        self.run("echo 1 >/proc/sys/net/ipv4/ip_forward")

    def attach(self, machine: Namespace, number):
        """Returns the machine's address."""
        link, net = f"machine{number}", f"10.0.{number}"
        self.run(
            f"ip link add {link} type veth peer name eth0 netns {machine.path}\n"
            f"ip address add {net}.1/24 dev {link}; ip link set {link} up"
        )
        machine.run(
            f"ip address add {net}.2/24 dev eth0; ip link set eth0 up\n"
            f"ip route add default via {net}.1"
        )
        return f"{net}.2"
