apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: asc-shard
spec:
  serviceName: asc
  # With Parallel, a rollout could stop the only ready replica while the other is down.
  podManagementPolicy: OrderedReady
  # DNS caches last up to 30 s, and clients must find a new pod before the next replica stops.
  minReadySeconds: 35
  selector:
    matchLabels:
      app.kubernetes.io/name: asc
      app.kubernetes.io/component: daemon
  template:
    metadata:
      labels:
        app.kubernetes.io/name: asc
        app.kubernetes.io/component: daemon
    spec:
      terminationGracePeriodSeconds: 30  # a daemon drains for up to 20 s
      # Kustomize adds the shard's label to each selector, so each shard's replicas are spread.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: asc
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: asc
      containers:
        - name: daemon
          image: asc-search
          command:
            - asc
            - serve
            - $(INDEX_URL)
            - --shard=$(SHARD)
            # Every address, IPv4 and IPv6. kubectl port-forward comes in through loopback.
            - "--host=::"
            - --port=50051
            - --health-port=50052
            - --metrics-port=9090
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --token-file=/secrets/token/token
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['asc/shard']
            - {name: INDEX_URL, value: unset}
          envFrom:
            - secretRef:
                name: asc-store
                optional: true
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          # Ten minutes, to load and verify the largest shard.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 300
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
          # No CPU limit: throttling raises tail latency. To size memory, see docs/operations.md.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
      volumes:
        - name: tls
          secret: {secretName: asc-tls, defaultMode: 0440}
        - name: token
          secret: {secretName: asc-token, defaultMode: 0440}
