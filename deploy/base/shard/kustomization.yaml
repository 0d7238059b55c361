# One shard's replicas. resize.py makes a copy of it for each shard, under the label asc/shard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - stateful-set.yaml
  - disruption-budget.yaml
components:
  - ../server
