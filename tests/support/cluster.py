"""A real Kubernetes control plane on loopback, and a stand-in for the kubelet that it lacks."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from support.certificates import issue
from support.daemons import PATIENCE, eventually, free_port, program, running

CONTROLLERS = "statefulset,deployment,replicaset,job,serviceaccount,disruption"
# Variables that a container image would set. A build with the sanitizers needs the last three.
INHERITED = ("PATH", "PYTHONPATH", "LD_PRELOAD", "ASAN_OPTIONS", "PYTHONMALLOC")
# Who owns a new claim. As on most ReadWriteMany volumes, a pod's fsGroup changes nothing.
CLAIM_OWNER, CLAIM_GROUP = 65534, 2000
# Only root can change a folder's owner and choose a process's groups.
ENFORCES_GROUPS = os.geteuid() == 0 and shutil.which("setpriv")
LAUNCHER = Path(__file__).with_name("container.py")


class Cluster:
    def __init__(self, config):
        self.kubectl_command = [program("kubectl", "kubernetes-client"), f"--kubeconfig={config}"]
        self.kubectl_command.append(f"--cache-dir={config.parent}/cache")

    def attempt(self, *arguments, **options):
        command = [*self.kubectl_command, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)

    def kubectl(self, *arguments):
        run = self.attempt("--warnings-as-errors", *arguments)
        assert run.returncode == 0, run.stderr
        return run.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def mark_ready(self, pod):
        """Backdates readiness, so that the controller starts the next pod without waiting."""
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2000-01-01T00:00:00Z"}
        status = json.dumps({"status": {"phase": "Running", "conditions": [ready]}})
        self.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "-p", status)

    def pods(self, selector, count):
        def all_there():
            found = self.get("pods", f"--selector={selector}")["items"]
            return len(found) >= count and found

        return eventually(all_there)


@contextmanager
def control_plane(folder, namespace):
    etcd = program("etcd", "etcd")
    server = program("kube-apiserver", "kubernetes-server")
    manager = program("kube-controller-manager", "kubernetes-server")
    files, port = issue(folder, "127.0.0.1"), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text("test-token,test,test,system:masters\n")
    place = {"server": f"https://127.0.0.1:{port}", "certificate-authority": files.ca}
    context = {"cluster": "test", "user": "test", "namespace": namespace}
    config = {
        "clusters": [{"name": "test", "cluster": place}],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    cluster = Cluster(folder / "config")
    with ExitStack() as stack:

        def start(command, **flags):
            log = stack.enter_context((folder / f"{os.path.split(command)[1]}.log").open("wb"))
            listed = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
            stack.enter_context(running(command, *listed, stdout=log, stderr=log))

        start(
            etcd,
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peer,
        )
        start(
            server,
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            tls_cert_file=files.cert,
            tls_private_key_file=files.key,
            token_auth_file=folder / "tokens",
            service_account_issuer="test",
            service_account_key_file=files.key,
            service_account_signing_key_file=files.key,
            service_cluster_ip_range="10.0.0.0/24",
        )
        eventually(lambda: cluster.attempt("get", "--raw=/readyz").returncode == 0)
        start(
            manager,
            kubeconfig=folder / "config",
            controllers=CONTROLLERS,
            leader_elect="false",
            secure_port=0,
        )
        yield cluster


class Kubelet:
    """Runs a pod's containers as local processes, with folders for its volumes."""

    def __init__(self, cluster, root, dns):
        """A pod resolves the names that `dns` has when it starts."""
        self.cluster, self.root, self._dns = cluster, root, dns
        root.mkdir()

    def claim(self, name):
        (folder := self.root / "claims" / name).mkdir(parents=True, exist_ok=True)
        if ENFORCES_GROUPS:
            os.chown(folder, CLAIM_OWNER, CLAIM_GROUP)
            folder.chmod(0o770)
        return folder

    @contextmanager
    def started(self, pod, ip=None, **options):
        """Yields the container's process. The loopback address `ip` replaces the wildcard host."""
        volumes = {volume["name"]: self._volume(volume) for volume in pod["spec"]["volumes"]}
        (container,) = pod["spec"]["containers"]
        command, environment = self._process(pod, container, volumes)
        command = [f"--host={ip}" if each == "--host=::" else each for each in command]
        with running(*_with_groups_of(pod), *command, env=environment, **options) as process:
            yield process

    def _volume(self, volume):
        if "persistentVolumeClaim" in volume:
            return self.claim(volume["persistentVolumeClaim"]["claimName"])
        folder, files = Path(mkdtemp(dir=self.root)), {}
        if "secret" in volume:
            files = self._secret(volume["secret"]["secretName"])
        elif "configMap" in volume:
            files = self.cluster.get("configmap", volume["configMap"]["name"])["data"]
        for name, content in files.items():
            (folder / name).write_text(content)
        return folder

    def _secret(self, name, optional=False):
        if optional and self.cluster.attempt("get", "secret", name).returncode:
            return {}
        data = self.cluster.get("secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _process(self, pod, container, volumes):
        environment = {}
        for source in container.get("envFrom", []):
            environment |= self._secret(**source["secretRef"])
        for variable in container.get("env", []):
            value = variable.get("value") or _field(pod, variable["valueFrom"]["fieldRef"])
            environment[variable["name"]] = value
        mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}

        def local(argument):
            argument = re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], argument)
            flag, path = re.fullmatch(r"([^/]*=)?(.*)", argument).groups("")
            if not path.startswith("/"):
                return argument
            (mount,) = (each for each in mounts if f"{path}/".startswith(f"{each}/"))
            return f"{flag}{mounts[mount]}{path.removeprefix(mount)}"

        name, *arguments = container["command"]
        assert name == "asc"
        image = {key: os.environ[key] for key in INHERITED if key in os.environ}
        assert container["securityContext"]["readOnlyRootFilesystem"]
        temporary = mounts.get("/tmp", self.root / "no writable folder")
        (hosts := Path(mkdtemp(dir=self.root), "hosts")).write_text(json.dumps(self._dns))
        launcher = [sys.executable, "-P", LAUNCHER, temporary, hosts]
        return [*launcher, *map(local, arguments)], image | environment


def _with_groups_of(pod):
    """A prefix that sets the pod's groups and drops privileges. It stays root, to read the code."""
    if not ENFORCES_GROUPS:
        return []
    context = pod["spec"]["securityContext"]
    groups = ",".join(map(str, [context["fsGroup"], *context.get("supplementalGroups", [])]))
    identity = [f"--regid={context['runAsGroup']}", f"--groups={groups}"]
    return ["setpriv", *identity, "--bounding-set=-all", "--inh-caps=-all"]


def _field(pod, reference):
    section, name, key = re.fullmatch(
        r"(\w+)\.(\w+)(?:\['(.+)'\])?", reference["fieldPath"]
    ).groups()
    return pod[section][name][key] if key else pod[section][name]
