"""A real PgBouncer on loopback, in front of a PostgresServer."""

import os
import shutil
from contextlib import contextmanager

from threadwise.testing.servers.process import end, free_port, launch

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def pgbouncer(directory, server_port, **settings):
    """Yields its port."""
    settings = {
        "listen_addr": "127.0.0.1",
        "listen_port": (port := free_port()),
        "unix_socket_dir": "",
        "auth_type": "any",
        **({"user": "nobody"} if os.geteuid() == 0 else {}),  # it refuses to be root
        **settings,
    }
    lines = ["[databases]", f"* = host=127.0.0.1 port={server_port} user=bot", "[pgbouncer]"]
    lines += [f"{key} = {value}" for key, value in settings.items()]
    (config := directory / "pgbouncer.ini").write_text("\n".join(lines))
    process = launch([PGBOUNCER, str(config)], port=port, log=directory / "pgbouncer.log")
    try:
        yield port
    finally:
        process.kill()  # on SIGTERM, newer ones wait for their clients
        end(process)
