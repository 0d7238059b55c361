# Has the gateways pass writes on to the writer, for callers that have the token for writing.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      name: asc-gateway
    patch: |-
      - {op: add, path: /spec/template/metadata/labels/asc~1write-client, value: "true"}
      - op: replace
        path: /spec/template/spec/containers/0/command/2
        value: asc.$(NAMESPACE).svc:50051,asc-writer.$(NAMESPACE).svc:50050
      - op: add
        path: /spec/template/spec/containers/0/command/-
        value: --write-token-file=/secrets/write-token/token
      - op: add
        path: /spec/template/spec/containers/0/command/-
        value: --daemon-write-token-file=/secrets/write-token/token
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: write-token, secret: {secretName: asc-write-token, defaultMode: 0440}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: write-token, mountPath: /secrets/write-token, readOnly: true}
      # A large add is kept here until it is answered, so that it can be sent again.
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: scratch, emptyDir: {sizeLimit: 10Gi}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: scratch, mountPath: /tmp}
  - target:
      kind: NetworkPolicy
      name: asc-gateway
    patch: |-
      - op: add
        path: /spec/egress/-
        value:
          ports: [{port: 50050, protocol: TCP}]
          to:
            - podSelector:
                matchLabels: {app.kubernetes.io/name: asc, app.kubernetes.io/component: writer}
