"""A real Dovecot on loopback. Any user name works, with one password."""

import grp
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from threadwise.testing.servers.process import end, free_port, launch

BINARY = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")

CONFIGURATION = """
base_dir = {root}/run
state_dir = {root}/run
log_path = /dev/stderr
listen = 127.0.0.1
protocols = imap
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{root}/mail/%n
mail_max_userip_connections = 100
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def is_installed():
    """The configuration above is in the syntax of 2.3."""
    return bool(
        BINARY and re.match(r"2\.3\.", subprocess.check_output([BINARY, "--version"], text=True))
    )


class Dovecot:
    def __init__(self, certificates, password, settings=""):
        # Not under pytest's folder, which only its owner may enter: Dovecot drops root.
        self._root = Path(tempfile.mkdtemp(prefix="dovecot-"))
        self.port, self.tls_port = free_port(), free_port()
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        text = CONFIGURATION.format(
            root=self._root, port=self.port, tls_port=self.tls_port, password=password, **names
        )
        (self._root / "dovecot.conf").write_text(text + settings)
        shutil.copy(certificates.server_file, self._root)
        os.chown(self._root, user.pw_uid, user.pw_gid)
        self._root.chmod(0o755)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._root, ignore_errors=True)

    def start(self):
        command = [BINARY, "-F", "-c", str(self._root / "dovecot.conf")]
        self._process = launch(command, port=self.tls_port, log=self._root / "log")

    def stop(self):
        end(self._process)

    def _maildir(self, user, folder):
        return self._root / "mail" / user.partition("@")[0] / folder

    def mail_files(self, user, folder=""):
        return sorted(self._maildir(user, folder).glob("[cn][ue][rw]/*"))

    def drop(self, user, mail, mode=0o600, folder=""):
        """Deliver as a file. Unlike APPEND, that leaves nothing of the mail in the indexes."""
        maildir = self._maildir(user, folder)
        name = f"{time.time_ns()}.dropped"
        file, owner = maildir / "tmp" / name, maildir.stat()
        file.write_bytes(mail)
        os.chown(file, owner.st_uid, owner.st_gid)
        file.chmod(mode)
        file.rename(maildir / "new" / name)

    def mend(self, user, folder=""):
        for file in self.mail_files(user, folder):
            file.chmod(0o600)

    def rebuild(self, user, folder=""):
        """Lose the user's indexes, as a restore from backup does. UIDVALIDITY changes."""
        maildir = self._maildir(user, folder)
        for path in [maildir / "dovecot-uidlist", *maildir.glob("dovecot*index*")]:
            path.unlink()
