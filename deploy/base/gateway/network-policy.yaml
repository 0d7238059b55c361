apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: asc-gateway
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: asc
      app.kubernetes.io/component: gateway
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: https
      from:
        - podSelector:
            matchLabels:
              asc/client: "true"
        - namespaceSelector:
            matchLabels:
              asc/client: "true"
    - ports:
        - port: metrics
      from:
        - namespaceSelector:
            matchLabels:
              asc/monitor: "true"
  # DNS and the daemons. A gateway never reads the store.
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - ports:
        - {port: 50051, protocol: TCP}
      to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: asc
              app.kubernetes.io/component: daemon
