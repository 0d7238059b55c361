"""The manifests on a real API server, whose controllers make the pods that are then run here."""

import csv
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from asc_client import AuthenticationError, Client, Tls
from asc_core import build
from support.certificates import issue
from support.cluster import CLAIM_GROUP, Kubelet, control_plane
from support.commands import run
from support.corpora import Corpus, write_jsonl
from support.daemons import PATIENCE, eventually
from support.scan import hits
from support.scraping import metrics

DEPLOY = Path(__file__).parents[2] / "deploy"
NAME = "asc.search.svc"
CSV_PATCH = """\
patches:
  - target: {name: asc-partition}
    patch: |-
      - {op: replace, path: /spec/template/spec/containers/0/command/3, value: /build/corpus.csv}
"""


@pytest.fixture
def deploy(tmp_path):
    return shutil.copytree(DEPLOY, tmp_path / "deploy")


def resize(deploy, shards, replicas):
    counts = [f"--shards={shards}", f"--replicas={replicas}"]
    subprocess.run([sys.executable, deploy / "resize.py", deploy / "example", *counts], check=True)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def write_csv(path, documents):
    """A column of metadata makes the reader hold the rows in a temporary file."""
    with path.open("w", newline="") as file:
        rows = ([each["id"], each["text"], 2020] for each in documents)
        csv.writer(file).writerows([["id", "text", "year"], *rows])


def texts(folder):
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*.yaml")}


def selects(selector, pod):
    return selector.items() <= pod["metadata"]["labels"].items()


def passes(probe, ip):
    with grpc.insecure_channel(f"{ip}:{probe['grpc']['port']}") as channel:
        call = HealthStub(channel).Check.future(
            HealthCheckRequest(service=probe["grpc"]["service"])
        )
        return not call.exception() and call.result().status == HealthCheckResponse.SERVING


def test_the_example_is_what_resize_writes(deploy):
    resize(deploy, 5, 1)
    resize(deploy, 2, 2)
    assert texts(deploy) == texts(DEPLOY)


@pytest.mark.parametrize(
    ("store", "form", "shards", "replicas"), [("s3", "jsonl", 2, 2), ("volume", "csv", 3, 1)]
)
def test_build_serve_and_search(
    store, form, shards, replicas, deploy, tmp_path, request, dns, monkeypatch
):
    example, settings = deploy / "example", deploy / "example/settings/kustomization.yaml"
    resize(deploy, shards, replicas)
    edit(settings, "value: [10001]", f"value: [{CLAIM_GROUP}]")
    if form == "csv":
        edit(settings, "patches:\n", CSV_PATCH)
    if store == "volume":
        settings.write_text(f"{settings.read_text()}components:\n  - ../../components/volume\n")
        edit(example / "settings/index.yaml", "s3://indexes/", "/store/")
    corpus, files = Corpus(0, 3000, "text"), issue(tmp_path / "tls", NAME)
    build(corpus.documents, tmp_path / "local")

    with control_plane(tmp_path / "plane", "search") as cluster, ExitStack() as stack:
        kubelet = Kubelet(cluster, tmp_path / "node")
        cluster.kubectl("apply", "--filename", example / "namespace.yaml")
        secret = ("create", "secret")
        cluster.kubectl(*secret, "tls", "asc-tls", "--cert", files.cert, "--key", files.key)
        cluster.kubectl(*secret, "generic", "asc-token", "--from-literal=token=test-token")
        if store == "s3":
            pairs = (f"--from-literal={k}={v}" for k, v in request.getfixturevalue("s3").items())
            cluster.kubectl(*secret, "generic", "asc-store", *pairs)

        cluster.kubectl("apply", "--kustomize", example / "build", "--selector=asc/step=volume")
        write = write_csv if form == "csv" else write_jsonl
        write(kubelet.claim("asc-build") / f"corpus.{form}", corpus.documents)
        for step, count in (("partition", 1), ("shards", shards), ("publish", 1)):
            cluster.kubectl(
                "apply", "--kustomize", example / "build", f"--selector=asc/step={step}"
            )
            pods = cluster.pods(f"job-name=asc-{step}", count)
            processes = [stack.enter_context(kubelet.started(pod)) for pod in pods]
            assert [process.wait(PATIENCE) for process in processes] == [0] * count

        cluster.kubectl("apply", "--kustomize", example / "serve")
        cluster.kubectl("delete", "--kustomize", example / "build", "--wait=false")
        for replica in range(replicas):
            for pod in cluster.pods(f"apps.kubernetes.io/pod-index={replica}", shards):
                cluster.mark_ready(pod)
        pods = cluster.pods("app.kubernetes.io/component=daemon", shards * replicas)
        check_placement(cluster, pods, replicas)
        service = cluster.get("service", "asc")["spec"]
        assert service["clusterIP"] == "None" and all(selects(service["selector"], p) for p in pods)
        dns[NAME] = ips = [f"127.0.1.{number + 1}" for number in range(len(pods))]
        processes = list(map(stack.enter_context, map(kubelet.started, pods, ips)))
        for pod, ip in zip(pods, ips, strict=True):
            (container,) = pod["spec"]["containers"]
            eventually(lambda: passes(container["startupProbe"], ip))  # noqa: B023
            assert passes(container["readinessProbe"], ip) and passes(
                container["livenessProbe"], ip
            )
            ports = {port["name"]: port["containerPort"] for port in container["ports"]}
            assert metrics(ports["metrics"], ip)["asc_ready"] == 1

        (port,) = service["ports"]
        assert port["port"] == ports[port["targetPort"]]  # a headless Service translates nothing
        address, queries = f"{NAME}:{port['port']}", [corpus.query() for _ in range(50)]
        expected = list(map(hits, Client.open(tmp_path / "local").search_batch(queries)))
        with pytest.raises(AuthenticationError):
            Client.connect(address, tls=Tls(ca=files.ca))
        with Client.connect(address, tls=Tls(ca=files.ca), token="test-token") as client:
            assert [hits(client.search(query)) for query in queries] == expected
            if store == "s3":
                for name, value in request.getfixturevalue("s3").items():
                    monkeypatch.setenv(name, value)
                build(corpus.documents, tmp_path / "next", shards=shards, seed=1)
                run("push", tmp_path / "next", "s3://indexes/corpus-1", "--overwrite")
                eventually(lambda: client.search(queries[0]).generation == 2)
            processes[0].terminate()
            assert processes[0].wait(PATIENCE) == 0
            if replicas > 1:
                assert [hits(client.search(query)) for query in queries] == expected

        refused = cluster.attempt("run", "lax", "--image=any", "--dry-run=server")
        assert "violates PodSecurity" in refused.stderr  # so the pods above have passed it


def check_placement(cluster, pods, replicas):
    """What spreads and protects a pod must select the replicas of its own shard, and no others."""
    budgets = [each["spec"] for each in cluster.get("poddisruptionbudgets")["items"]]
    policy = cluster.get("networkpolicy", "asc")["spec"]
    for pod in pods:
        twins = [other for other in pods if selects({"asc/shard": _shard(pod)}, other)]
        (budget,) = (each for each in budgets if selects(each["selector"]["matchLabels"], pod))
        spreads = [each["labelSelector"] for each in pod["spec"]["topologySpreadConstraints"]]
        assert len(twins) == replicas and len(spreads) == 2 and budget["maxUnavailable"] == 1
        for selector in (budget["selector"], *spreads):
            assert [other for other in pods if selects(selector["matchLabels"], other)] == twins
        assert selects(policy["podSelector"]["matchLabels"], pod)


def _shard(pod):
    return pod["metadata"]["labels"]["asc/shard"]
