"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import psycopg

from threadwise.testing.servers.process import free_port

INITDB = max(
    map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=shutil.which("initdb")
)


class PostgresServer:
    def __init__(self, *options):
        self._options = options
        # Not under pytest's folder, which only its owner may enter: PostgreSQL refuses to be root.
        self._root = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._as = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self._root, "nobody")
        self.port = free_port()
        command = [
            INITDB,
            "-D",
            self._root,
            "-U",
            "bot",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)  # without a checkpoint of every test's database
        shutil.rmtree(self._root)

    def start(self):
        command = [
            Path(INITDB).with_name("postgres"),
            "-D",
            self._root,
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "--log_line_prefix=%d ",
            *self._options,
        ]
        with (self._root / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stderr=log, **self._as)
        for _ in range(600):
            try:
                return psycopg.connect(self._url("postgres")).close()
            except psycopg.OperationalError:
                time.sleep(0.1)
        raise TimeoutError("PostgreSQL did not start")

    def stop(self, how=signal.SIGINT):
        self._process.send_signal(how)
        self._process.wait()

    def new_database(self):
        """Returns its URL."""
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def deadlocks(self, url):
        """From the log, since pg_stat_database learns of them late."""
        log = (self._root / "log").read_text(errors="replace")
        return log.count(f"{url.rpartition('/')[2]} ERROR:  deadlock detected")

    def _url(self, name):
        return f"postgresql://bot@127.0.0.1:{self.port}/{name}"
