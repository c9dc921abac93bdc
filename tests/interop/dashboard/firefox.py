"""A stock Firefox, which Playwright cannot drive, by its own Marionette protocol."""

import json
import os
import shutil
import socket
import subprocess

from harness import PATIENCE, eventually

# With no DNS it stays on loopback.
PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


class Firefox:
    """Headless, with its profile in `folder`. $FIREFOX names the program."""

    def __init__(self, folder, cleanup):
        program = os.environ.get("FIREFOX") or shutil.which("firefox-esr")
        assert program, "this test needs firefox-esr on PATH"
        (folder / "user.js").write_text(PREFERENCES)
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", folder]
        process = subprocess.Popen(command, env={**os.environ, "HOME": str(folder)})
        cleanup.enter_context(process)
        cleanup.callback(process.terminate)
        notice = folder / "MarionetteActivePort"
        port = eventually("Firefox", lambda: notice.exists() and notice.read_text())
        link = cleanup.enter_context(socket.create_connection(("127.0.0.1", int(port)), PATIENCE))
        self._stream = cleanup.enter_context(link.makefile("rwb"))
        self._receive()
        self._call("NewSession")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)).isdigit():
            length += byte
        return json.loads(self._stream.read(int(length)))

    def _call(self, command, **parameters):
        request = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(request), request))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def open(self, url):
        self._call("Navigate", url=url)

    def wait_for(self, text):
        script = "return document.body.textContent"
        eventually(text, lambda: text in self._call("ExecuteScript", script=script)["value"])

    def click(self, xpath):
        found = eventually(xpath, lambda: self._call("FindElements", using="xpath", value=xpath))
        self._call("ElementClick", id=found[0][ELEMENT])
