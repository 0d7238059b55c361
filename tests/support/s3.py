"""A real S3-compatible server, SeaweedFS, on loopback."""

import json
import subprocess
from contextlib import contextmanager

from obstore.exceptions import BaseError
from obstore.store import S3Store

from support.daemons import eventually, free_port, program, running

BUCKET, KEY, SECRET = "indexes", "test-key", "test-secret"


@contextmanager
def s3_server(folder):
    """Yields the environment variables for reaching the server, which has one bucket."""
    weed = program("weed", "seaweedfs")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += [f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    store = S3Store(
        BUCKET,
        endpoint=endpoint,
        access_key_id=KEY,
        secret_access_key=SECRET,
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )

    def takes_objects():
        try:
            return store.put("ready", b"1")  # an administrator's first write makes the bucket
        except (BaseError, OSError):
            return False

    with (
        (folder / "log").open("wb") as log,
        running(*command, cwd=folder, stdout=log, stderr=subprocess.STDOUT),
    ):
        eventually(takes_objects)
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
