"""The manifests on a real API server, whose controllers make the pods that are then run here."""

import csv
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from asc_client import AuthenticationError, Client, StorageError, Tls
from asc_core import build
from support.certificates import Certificate
from support.cluster import CLAIM_GROUP, Kubelet, control_plane
from support.commands import run
from support.corpora import Corpus, write_jsonl
from support.daemons import PATIENCE, eventually
from support.gateways import Caller
from support.scan import hits
from support.scraping import metrics

DEPLOY = Path(__file__).parents[2] / "deploy"
NAME, WRITER_NAME, GATEWAY_NAME = (f"asc{each}.search.svc" for each in ("", "-writer", "-gateway"))
WRITER_IP, GATEWAY_IP = "127.0.2.1", "127.0.3.1"
TOKEN, WRITE_TOKEN = "test-token", "test-write-token"
NEW = {"id": "new", "text": "zebra"}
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
    if get := probe.get("httpGet"):
        with closing(HTTPConnection(ip, get["port"])) as connection, suppress(ConnectionError):
            connection.request("GET", get["path"])
            return connection.getresponse().status == 200
        return False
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
def test_build_serve_search_and_write(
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
    else:
        edit(example / "gateway/kustomization.yaml", "# - ", "- ")
    corpus, authority = Corpus(0, 3000, "text"), Certificate(is_ca=True)
    build(corpus.documents, tmp_path / "local")

    with control_plane(tmp_path / "plane", "search") as cluster, ExitStack() as stack:
        kubelet = Kubelet(cluster, tmp_path / "node", dns)
        cluster.kubectl("apply", "--filename", example / "namespace.yaml")
        secret = ("create", "secret")
        # The gateway is called by its address, as nothing here does a Service's work.
        for name, *others in ((NAME,), (WRITER_NAME,), (GATEWAY_NAME, GATEWAY_IP)):
            files = Certificate(name, *others, issuer=authority).write(tmp_path / name)
            pair = "--cert", files.cert, "--key", files.key
            cluster.kubectl(*secret, "tls", f"{name.partition('.')[0]}-tls", *pair)
        cluster.kubectl("create", "configmap", "asc-ca", f"--from-file=ca.crt={files.ca}")
        for name, token in (("asc-token", TOKEN), ("asc-write-token", WRITE_TOKEN)):
            cluster.kubectl(*secret, "generic", name, f"--from-literal=token={token}")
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

        (publishing,) = pods
        for folder in ("serve", "writer", "gateway"):
            cluster.kubectl("apply", "--kustomize", example / folder)
        cluster.kubectl("delete", "--kustomize", example / "build", "--wait=false")
        for replica in range(replicas):
            for pod in cluster.pods(f"asc/shard,apps.kubernetes.io/pod-index={replica}", shards):
                cluster.mark_ready(pod)
        pods = cluster.pods("app.kubernetes.io/component=daemon", shards * replicas)
        check_placement(cluster, pods, replicas)
        service = cluster.get("service", "asc")["spec"]
        assert service["clusterIP"] == "None" and all(selects(service["selector"], p) for p in pods)
        dns[NAME] = ips = [f"127.0.1.{number + 1}" for number in range(len(pods))]
        processes = list(map(stack.enter_context, map(kubelet.started, pods, ips)))
        for pod, ip in zip(pods, ips, strict=True):
            ports = check_probes(pod, ip)
            assert metrics(ports["metrics"], ip)["asc_ready"] == 1

        (port,) = service["ports"]
        assert port["port"] == ports[port["targetPort"]]  # a headless Service translates nothing
        address, queries = f"{NAME}:{port['port']}", [corpus.query() for _ in range(50)]
        expected = list(map(hits, Client.open(tmp_path / "local").search_batch(queries)))
        with pytest.raises(AuthenticationError):
            Client.connect(address, tls=Tls(ca=files.ca))
        with Client.connect(address, tls=Tls(ca=files.ca), token=TOKEN) as client:
            assert [hits(client.search(query)) for query in queries] == expected

            (writer,) = cluster.pods("app.kubernetes.io/component=writer", 1)
            gateway, _ = cluster.pods("app.kubernetes.io/component=gateway", 2)
            check_access(cluster, pods[0], writer, gateway, gateway_writes=store == "s3")
            dns[WRITER_NAME] = [WRITER_IP]
            writing = stack.enter_context(kubelet.started(writer, WRITER_IP))
            stack.enter_context(kubelet.started(gateway, GATEWAY_IP))
            both = f"{address},{WRITER_NAME}:{served_port(cluster, writer, WRITER_IP)}"
            url = f"https://{GATEWAY_IP}:{served_port(cluster, gateway, GATEWAY_IP)}"
            author = stack.enter_context(
                Client.connect(both, tls=Tls(ca=files.ca), token=TOKEN, write_token=WRITE_TOKEN)
            )
            generation = check_writes(author, both, files.ca)
            check_gateway(url, files.ca, generation, takes_writes=store == "s3")

            if store == "s3":  # a rebuild replaces all that was written, and the writer goes on
                for name, value in request.getfixturevalue("s3").items():
                    monkeypatch.setenv(name, value)
                build(corpus.documents, tmp_path / "next", shards=shards, seed=1)
                run("push", tmp_path / "next", "s3://indexes/corpus-1", "--overwrite")
                eventually(lambda: not author.search(NEW["text"]))
                assert eventually(lambda: added_unless_rebuilt(author)) == 1
            else:  # the writer's lock keeps a rebuild out
                with kubelet.started(publishing, stderr=subprocess.PIPE) as job:
                    assert b"another process is writing" in job.communicate(timeout=PATIENCE)[1]
            generation = author.delete(NEW["id"]).generation
            writing.terminate()
            assert writing.wait(PATIENCE) == 0
            assert not client.search(NEW["text"], min_generation=generation)

            processes[0].terminate()
            assert processes[0].wait(PATIENCE) == 0
            if replicas > 1:
                assert [hits(client.search(query)) for query in queries] == expected

        refused = cluster.attempt("run", "lax", "--image=any", "--dry-run=server")
        assert "violates PodSecurity" in refused.stderr  # so the pods above have passed it


def check_probes(pod, ip):
    """Returns the pod's ports by name, once it is ready."""
    (container,) = pod["spec"]["containers"]
    eventually(lambda: all(passes(container[f"{p}Probe"], ip) for p in ("startup", "readiness")))
    assert passes(container["livenessProbe"], ip)
    return {port["name"]: port["containerPort"] for port in container["ports"]}


def served_port(cluster, pod, ip):
    """The port of a ready pod to which its one Service leads."""
    ports = check_probes(pod, ip)
    assert metrics(ports["metrics"], ip)
    services = [each["spec"] for each in cluster.get("services")["items"]]
    (service,) = (each for each in services if selects(each["selector"], pod))
    return ports[service["ports"][0]["targetPort"]]


def check_writes(author, addresses, ca):
    """Returns the generation that has NEW."""
    with (
        Client.connect(addresses, tls=Tls(ca=ca), token=TOKEN) as reader,
        pytest.raises(AuthenticationError, match="not one for writing"),
    ):
        reader.add([NEW])
    # So large a write needs the writer's scratch space.
    assert author.add([NEW, {"id": "long", "text": "w1 " * 100_000}]).added == 2
    assert list(author.search(NEW["text"]).ids) == [NEW["id"]]
    return author.delete("long").generation


def added_unless_rebuilt(author):
    """The writer takes a few seconds to notice a rebuild."""
    try:
        return author.add([NEW]).added
    except StorageError as error:
        if "send it again" not in str(error):
            raise
        return None


def check_gateway(url, ca, generation, takes_writes):
    tls = ssl.create_default_context(cafile=ca)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # test certificates have no key identifiers
    stranger, reader, author = (Caller(url, token, tls) for token in (None, TOKEN, WRITE_TOKEN))
    assert reader.ids(NEW["text"], min_generation=generation) == [NEW["id"]]
    assert stranger.post("search", {"query": NEW["text"]}).status == 401
    update = {"id": NEW["id"], "metadata": {"year": 2030}}
    assert reader.post("update", update).status == 403
    if takes_writes:
        assert author.ok("update", **update)["updated"] == 1
        assert reader.ids(NEW["text"], filter={"year": 2030}) == [NEW["id"]]
    else:
        assert author.post("update", update).status == 401


def check_access(cluster, daemon, writer, gateway, gateway_writes):
    """Who holds the token for writing, and whom the policies let reach whom."""
    policies = [each["spec"] for each in cluster.get("networkpolicies")["items"]]

    def allows(pod, direction, side, other, port):
        (policy,) = (each for each in policies if selects(each["podSelector"]["matchLabels"], pod))
        return any(
            selects(peer["podSelector"]["matchLabels"], other)
            for rule in policy[direction]
            if any(each["port"] in (port["name"], port["containerPort"]) for each in rule["ports"])
            for peer in rule.get(side, ())
            if "podSelector" in peer
        )

    for server, is_allowed in ((daemon, True), (writer, gateway_writes)):
        port = server["spec"]["containers"][0]["ports"][0]
        assert allows(gateway, "egress", "to", server, port) == is_allowed
        assert allows(server, "ingress", "from", gateway, port) == is_allowed
    holders = ["asc-write-token" in str(pod["spec"]) for pod in (daemon, writer, gateway)]
    assert holders == [False, True, gateway_writes]
    assert cluster.get("statefulset", "asc-writer")["spec"]["replicas"] == 1
    budgets = [each["spec"]["selector"] for each in cluster.get("poddisruptionbudgets")["items"]]
    covering = [sum(selects(b["matchLabels"], pod) for b in budgets) for pod in (writer, gateway)]
    assert covering == [0, 1]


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
