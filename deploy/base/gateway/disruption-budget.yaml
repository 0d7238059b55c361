apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: asc-gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: asc
      app.kubernetes.io/component: gateway
