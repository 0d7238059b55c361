# A StatefulSet, because a Deployment starts a new pod while an evicted one is still running.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: asc-writer
spec:
  replicas: 1
  serviceName: asc-writer
  selector:
    matchLabels:
      app.kubernetes.io/name: asc
      app.kubernetes.io/component: writer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: asc
        app.kubernetes.io/component: writer
    spec:
      terminationGracePeriodSeconds: 30  # it drains for up to 20 s
      containers:
        - name: writer
          image: asc-search
          command:
            - asc
            - writer
            - $(INDEX_URL)
            - "--host=::"
            - --port=50050
            - --health-port=50052
            - --metrics-port=9090
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --write-token-file=/secrets/write-token/token
            # So that it refuses to start if a reader's token is among those for writing.
            - --token-file=/secrets/token/token
          env:
            - {name: INDEX_URL, value: unset}
          envFrom:
            - secretRef:
                name: asc-store
                optional: true
            - secretRef:  # the later source wins, so the daemons' keys can be read-only
                name: asc-write-store
                optional: true
          ports:
            - {name: grpc, containerPort: 50050}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          # Twenty minutes, as it opens every shard.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 600
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 2
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 5
          volumeMounts:
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: token, mountPath: /secrets/token, readOnly: true}
            - {name: write-token, mountPath: /secrets/write-token, readOnly: true}
            - {name: scratch, mountPath: /tmp}
          # To size these, see "Write" in docs/kubernetes.md.
          resources:
            requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 10Gi}
            limits: {memory: 8Gi}
      volumes:
        # A key of its own, so that no daemon can pose as the writer and be sent its token.
        - name: tls
          secret: {secretName: asc-writer-tls, defaultMode: 0440}
        - name: token
          secret: {secretName: asc-token, defaultMode: 0440}
        - name: write-token
          secret: {secretName: asc-write-token, defaultMode: 0440}
        # For an index in a store, commits and merges are built here before they are uploaded.
        - name: scratch
          emptyDir: {sizeLimit: 10Gi}
