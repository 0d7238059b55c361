"""Set how many shards and replicas an overlay has, for its build and its daemons alike.

    python deploy/resize.py deploy/example --shards 4 --replicas 2

Kustomize has no loops, so this writes the overlay's folder "size". Each shard gets its own
StatefulSet, so that Kubernetes spreads its replicas, and evicts or updates them one at a time.
"""

import argparse
import os
import shutil
from pathlib import Path

BASE = Path(__file__).resolve().parent / "base"

HEADING = """\
# Written by resize.py --shards {shards} --replicas {replicas}. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
"""
SHARD = """\
resources:
  - {base}/shard
nameSuffix: "-{shard}"
labels:
  - pairs:
      asc/shard: "{shard}"
    includeSelectors: true
replicas:
  - name: asc-shard
    count: {replicas}
"""
BUILD = """\
resources:
  - {base}/build
patches:
  - target:
      name: asc-partition
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env
        value: [{{name: SHARDS, value: "{shards}"}}]
  - target:
      name: asc-shards
    patch: |-
      - {{op: add, path: /spec/completions, value: {shards}}}
      - {{op: add, path: /spec/parallelism, value: {shards}}}
"""


def resize(overlay: Path, shards: int, replicas: int) -> None:
    size = overlay.resolve() / "size"

    def write(folder: Path, template: str, **values: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        base = os.path.relpath(BASE, folder)  # Kustomize takes no absolute path
        text = (HEADING + template).format(shards=shards, replicas=replicas, base=base, **values)
        (folder / "kustomization.yaml").write_text(text)

    for earlier in size.glob("serve/shard-*"):
        if int(earlier.name.removeprefix("shard-")) >= shards:
            print(f"If it is running, delete it: kubectl delete statefulset,pdb asc-{earlier.name}")
        shutil.rmtree(earlier)
    for shard in range(shards):
        write(size / "serve" / f"shard-{shard}", SHARD, shard=shard)
    write(size / "serve", "resources:\n" + "".join(f"  - shard-{n}\n" for n in range(shards)))
    write(size / "build", BUILD)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overlay", type=Path)
    parser.add_argument("--shards", type=int, required=True)
    parser.add_argument("--replicas", type=int, required=True, help="replicas of each shard")
    arguments = parser.parse_args()
    if not (arguments.overlay / "settings").is_dir():
        parser.error(f"{arguments.overlay} is not an overlay; copy deploy/example to make one")
    if min(arguments.shards, arguments.replicas) < 1:
        parser.error("--shards and --replicas must be 1 or more")
    resize(arguments.overlay, arguments.shards, arguments.replicas)


if __name__ == "__main__":
    main()
