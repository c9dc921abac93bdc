"""A real reverse proxy."""

import socket
import subprocess


class ReverseProxy:
    """HAProxy, serving the dashboard under /divvy/. It answers 502 while it is `broken`."""

    def __init__(self, folder, cleanup):
        self._front = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._control, self._cleanup = folder / "control", cleanup

    def start(self, link):
        """Takes what `divvy dashboard` prints. It may be called in another network namespace."""
        front, cleanup, config = self._front, self._cleanup, self._control.with_name("haproxy.cfg")
        address, token = link.strip().split("//")[1].split("/#")
        self.link = f"http://127.0.0.1:{front.getsockname()[1]}/divvy/#{token}"
        config.write_text(
            f"global\n maxconn 50\n stats socket {self._control} level admin\n"
            " set-var proc.broken int(0)\n"
            f"listen admin\n mode http\n bind fd@{front.fileno()}\n option forwardfor\n"
            " timeout connect 20s\n timeout client 60s\n timeout server 60s\n"
            " http-request deny deny_status 502 if { var(proc.broken) -m int 1 }\n"
            " http-request deny deny_status 404 unless { path_beg /divvy/ }\n"
            " http-request replace-path /divvy(/.*) \\1\n"
            f" server divvy {address}\n"
        )
        process = subprocess.Popen(["haproxy", "-db", "-f", config], pass_fds=[front.fileno()])
        cleanup.enter_context(process)
        cleanup.callback(process.kill)

    def set_broken(self, is_broken):
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self._control))
            control.sendall(
                f"experimental-mode on; set var proc.broken int({int(is_broken)})\n".encode()
            )
            assert control.recv(100).strip() == b""
