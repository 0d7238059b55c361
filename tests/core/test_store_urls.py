"""Where each kind of store's URL leads, as seen by a mock store on loopback."""

import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from asc_core.storage.locate import place_at


class EmptyStore(BaseHTTPRequestHandler):
    """Notes the path of each request, and has no object."""

    def do_GET(self):
        self.server.paths.append(unquote(urlsplit(self.path).path))
        self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture
def requested_paths(monkeypatch):
    """Points every kind of store at the mock, with dummy keys so that none looks for real ones."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), EmptyStore) as server:
        server.paths, endpoint = [], f"http://127.0.0.1:{server.server_port}"
        account = dict.fromkeys(("private_key", "private_key_id", "client_email"), "dummy")
        account |= {"gcs_base_url": endpoint, "disable_oauth": True}
        environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AZURE_STORAGE_ENDPOINT": endpoint,
            "AZURE_ALLOW_HTTP": "true",
            "AZURE_STORAGE_ACCOUNT_NAME": "dummy",
            "AZURE_STORAGE_ACCOUNT_KEY": base64.b64encode(b"dummy").decode(),
            "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
            "GOOGLE_ALLOW_HTTP": "true",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.paths
        server.shutdown()


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_every_segment_of_a_prefix_reaches_the_store(scheme, requested_paths):
    """obstore before 0.9.2 drops the first segment after az://, so two indexes become one."""
    places = ["bucket", "bucket/one", "bucket/two", "bucket/one/index", "bucket/two/index"]
    for place in places:
        assert place_at(f"{scheme}://{place}").read("manifest.json") is None
    assert requested_paths == [f"/{place}/manifest.json" for place in places]
