"""Postfix, OpenDKIM and OpenDMARC in front of Dovecot, configured by docs/mail-server.md.

Each program runs in a mount namespace of its own, where resolv.conf names only our dnsmasq.
All mail ends in Dovecot, whatever its domain, so none can leave.
"""

import os
import random
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.dovecot import Dovecot
from tests.support.signing import SELECTOR
from threadwise.testing.servers.process import end, free_port, launch

PAGE = (Path(__file__).parents[2] / "docs/mail-server.md").read_text()
NEEDS = "postfix, opendkim, opendmarc, dnsmasq-base and dovecot-lmtpd, for a root that may unshare,"
# Clients name one of these with XCLIENT, because SPF passes for anything that comes from loopback.
PARTNER, STRANGER = "192.0.2.7", "198.51.100.9"
SIGNING_DOMAINS = ("example.org", "partner.example", "plain.example")
RECORDS = {
    "example.org": "v=spf1 -all",
    "_dmarc.example.org": "v=DMARC1; p=none",
    "partner.example": f"v=spf1 ip4:{PARTNER} -all",
    "_dmarc.partner.example": "v=DMARC1; p=none",
    "spf-only.example": f"v=spf1 ip4:{PARTNER} -all",
}
_PROGRAMS = [f"/usr/sbin/{name}" for name in ("postfix", "opendkim", "opendmarc", "dnsmasq")]
_MAIN = """
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/data
maillog_file = {root}/postfix.log
maillog_file_prefixes = {root}
inet_protocols = ipv4
inet_interfaces = 127.0.0.1
mynetworks =
smtpd_authorized_xclient_hosts = 127.0.0.1
mydestination =
alias_maps =
default_transport = $virtual_transport
smtpd_tls_chain_files = {root}/server.pem
"""
_MASTER = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
lmtp unix - - n - - lmtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


def is_installed():
    return (
        os.geteuid() == 0
        and all(Path(path).exists() for path in [*_PROGRAMS, "/usr/lib/dovecot/lmtp"])
        and subprocess.run(["unshare", "--mount", "true"], check=False).returncode == 0
    )


@contextmanager
def mail_server(certificates, password, key, without=()):
    """`without` are pieces of the page to leave out."""
    with ExitStack() as stack:
        # Not under pytest's folder, which only its owner may enter: Postfix drops root.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postfix-")))
        root.chmod(0o755)
        ports = {port: free_port() for port in (25, 587, 2424, 8891, 8893, 12345)}
        files = _documented(root, ports, without)
        resolver = f"127.53.{random.randrange(256)}.{random.randrange(1, 255)}"
        _write(root, files, resolver, key)
        shutil.copy(certificates.server_file, root)

        def start(name, port, *arguments):
            isolated = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
            command = ["unshare", "--mount", "sh", "-c", isolated, f"{root}/resolv.conf"]
            command += [f"/usr/sbin/{name}", *arguments]
            stack.callback(end, launch(command, port=port, log=root / f"{name}.out", seconds=30))

        zone = _zone(key)
        with (root / "dnsmasq.out").open("wb") as log:
            dnsmasq = ["/usr/sbin/dnsmasq", f"--listen-address={resolver}", *zone]
            stack.callback(end, subprocess.Popen(dnsmasq, stdout=log, stderr=log))
        dovecot = stack.enter_context(Dovecot(certificates, password, files["local.conf"]))
        start("opendkim", ports[8891], "-f", "-x", f"{root}/opendkim.conf")
        start("opendmarc", ports[8893], "-f", "-c", f"{root}/opendmarc.conf")
        start("postfix", ports[25], "-c", str(root), "start-fg")
        stack.callback(subprocess.run, ["/usr/sbin/postfix", "-c", str(root), "stop"], check=True)
        yield SimpleNamespace(
            port=ports[25], submission_port=ports[587], dovecot=dovecot, dns=resolver, root=root
        )


def _documented(root, ports, without):
    page = PAGE
    for piece in without:
        assert piece in page
        page = page.replace(piece, "")
    page = page.replace("/etc/dkimkeys", str(root))
    page = re.sub(
        rf"\b({'|'.join(map(str, ports))})\b", lambda port: str(ports[int(port[0])]), page
    )
    blocks = re.findall(r"^```text\n# (\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    return {Path(path).name: text for path, text in blocks}


def _write(root, files, resolver, key):
    additions = {
        "main.cf": _MAIN.format(root=root),
        "master.cf": _MASTER,
        # Its resolver library would otherwise begin at the root servers.
        "opendkim.conf": f"Nameservers {resolver}\nRequireSafeKeys no\n",
        "opendmarc.conf": "",
    }
    for name, addition in additions.items():
        (root / name).write_text(files[name] + addition)
    (root / "resolv.conf").write_text(f"nameserver {resolver}\n")
    (root / f"{SELECTOR}.private").write_bytes(key.pem)
    (root / "queue").mkdir()


def _zone(key):
    """Every other name does not exist, and no query is passed on."""
    options = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"]
    strings = ",".join(string.strip('"') for string in key.strings)
    keys = {f"{SELECTOR}._domainkey.{domain}": strings for domain in SIGNING_DOMAINS}
    records = [f"--txt-record={name},{text}" for name, text in (RECORDS | keys).items()]
    return [*options, "--bind-interfaces", *records]
