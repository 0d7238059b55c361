# The index's one writer. It has no disruption budget, as any budget for one pod would block a drain.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - stateful-set.yaml
  - service.yaml
  - network-policy.yaml
components:
  - ../server
patches:
  # Or each start would first chown every file of an index on a volume.
  - target: {kind: StatefulSet}
    patch: |-
      - {op: add, path: /spec/template/spec/securityContext/fsGroupChangePolicy, value: OnRootMismatch}
