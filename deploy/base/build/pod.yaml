# What the three Jobs have in common.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  podReplacementPolicy: Failed  # a terminating pod still holds its step's lock
  podFailurePolicy:
    rules:
      - action: Ignore  # an eviction does not count against the backoff limit
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: asc-build
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        # Most ReadWriteMany volumes ignore fsGroup: see "Volumes" in docs/kubernetes.md.
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each pod would first chown every file
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: build
          image: asc-search
          volumeMounts:
            - {name: build, mountPath: /build}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: build
          persistentVolumeClaim:
            claimName: asc-build
        # A CSV or compressed Parquet corpus is read through a temporary copy.
        - name: tmp
          emptyDir: {}
