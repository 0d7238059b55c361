# For an index on a volume instead of in an object store. It mounts the claim asc-store at /store,
# so set the index's url to a folder under that.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: StatefulSet
      name: asc-shard
    patch: |-
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: store, persistentVolumeClaim: {claimName: asc-store, readOnly: true}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: store, mountPath: /store, readOnly: true}
  - target:
      kind: Job|StatefulSet
      name: asc-publish|asc-writer
    patch: |-
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: store, persistentVolumeClaim: {claimName: asc-store}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: store, mountPath: /store}
