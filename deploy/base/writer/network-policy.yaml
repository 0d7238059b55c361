apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: asc-writer
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: asc
      app.kubernetes.io/component: writer
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: grpc
      from:
        - podSelector:
            matchLabels:
              asc/write-client: "true"
        - namespaceSelector:
            matchLabels:
              asc/write-client: "true"
    - ports:
        - port: metrics
      from:
        - namespaceSelector:
            matchLabels:
              asc/monitor: "true"
  # DNS and the object store.
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 443, protocol: TCP}
