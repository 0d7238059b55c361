# Yours to edit. The counts of shards and replicas are set with resize.py.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: search
images:
  - name: asc-search
    newName: registry.example.com/asc-search
    newTag: 0.2.0
resources:
  - index.yaml
patches:
  # The groups that own your ReadWriteMany volumes. Most such volumes ignore fsGroup, so the
  # pods must join a group that has access: see "Volumes" in docs/kubernetes.md.
  - target: {kind: Job|StatefulSet}
    patch: |-
      - {op: add, path: /spec/template/spec/securityContext/supplementalGroups, value: [10001]}
replacements:
  - source: {name: index, fieldPath: data.url}
    targets:
      - select: {kind: StatefulSet}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=INDEX_URL].value"]
      - select: {name: asc-publish}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=INDEX_URL].value"]
