"""Certificates as the openssl command makes them."""

import ssl
import subprocess
from pathlib import Path

# The label of each kind of PEM key, and how to get it.
KEY_KINDS = {
    "RSA PRIVATE KEY": "genrsa -traditional 2048",
    "PRIVATE KEY": "genrsa 2048",
    "EC PRIVATE KEY": "ecparam -genkey -name prime256v1",
}


class Authority:
    """Issues through an intermediate, so that a chain has to be sent whole."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.root, _ = self._certify("root", "")
        self._certify("intermediate", "-CA root.pem -CAkey root.key")

    def _openssl(self, arguments):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True).stdout

    def _certify(self, name, options, key_kind="EC PRIVATE KEY", has_name=True):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        key.write_bytes(self._openssl(KEY_KINDS[key_kind]))
        assert f"BEGIN {key_kind}" in key.read_text()
        if "CA:FALSE" not in options:
            options += " -addext keyUsage=keyCertSign"
        subject = f"/O=divvy/CN={name}" if has_name else "/O=divvy"
        request = f"req -x509 -key {key.name} -subj {subject} {options}"
        certificate.write_bytes(self._openssl(request))
        return certificate, key

    def issue(self, name, key_kind="EC PRIVATE KEY", has_name=True):
        """Returns the files of the chain and the key."""
        options = (
            "-CA intermediate.pem -CAkey intermediate.key -addext basicConstraints=CA:FALSE "
            "-addext subjectAltName=IP:127.0.0.1,IP:::1"
        )
        chain, key = self._certify(name, options, key_kind, has_name)
        chain.write_text(chain.read_text() + (self.folder / "intermediate.pem").read_text())
        return chain, key

    def revoke(self, *names):
        """Returns the intermediate's revocation list, with these names' latest certificates."""
        (self.folder / "index").write_text("")
        (self.folder / "ca.cnf").write_text("[own]\ndatabase = index\ndefault_md = sha256\n")
        ca = "ca -config ca.cnf -name own -cert intermediate.pem -keyfile intermediate.key"
        for name in names:
            self._openssl(f"{ca} -revoke {name}.pem")
        return self._openssl(f"{ca} -gencrl -crldays 1")

    def listener(self, key_kind="EC PRIVATE KEY", mutual=False):
        """A listener's keys for serving TLS."""
        chain, key = self.issue("server", key_kind)
        client_ca = f", client_ca = '{self.root}'" if mutual else ""
        return f"tls = {{ cert = '{chain}', key = '{key}'{client_ca} }}\n"

    def context(self, user=None, has_name=True):
        """For a client that trusts this authority, with a certificate if it has a `user`."""
        context = ssl.create_default_context(cafile=self.root)
        if user:
            context.load_cert_chain(*self.issue(user, has_name=has_name))
        return context
