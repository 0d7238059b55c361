"""Runs `asc` as a pod's container would: python container.py TEMPORARY_FOLDER HOSTS ARGUMENT...

HOSTS is a JSON file that stands in for the cluster's DNS. It gives each name's addresses.
"""

import json
import socket
import sys
import tempfile
from pathlib import Path

# Setting TMPDIR would not do: if that folder is unusable, Python falls back on the host's /tmp.
tempfile.tempdir, hosts, resolve = sys.argv.pop(1), Path(sys.argv.pop(1)), socket.getaddrinfo


def resolve_in_cluster(host, *arguments, **options):
    if not str(host).endswith(".svc"):
        return resolve(host, *arguments, **options)
    if not (ips := json.loads(hosts.read_text()).get(host)):
        raise socket.gaierror(socket.EAI_NONAME, "no such Service")
    return [each for ip in ips for each in resolve(ip, *arguments, **options)]


if __name__ == "__main__":
    from asc_cli.main import main

    socket.getaddrinfo = resolve_in_cluster
    main()
