apiVersion: batch/v1
kind: Job
metadata:
  name: asc-partition
  labels:
    asc/step: partition
spec:
  backoffLimit: 2
  template:
    spec:
      containers:
        - name: build
          command:
            [asc, stage, partition, /build/corpus.jsonl, --work=/build/work, --shards=$(SHARDS)]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: asc-shards
  labels:
    asc/step: shards
spec:
  completionMode: Indexed
  backoffLimitPerIndex: 2
  template:
    spec:
      containers:
        - name: build
          command: [asc, stage, shard, --work=/build/work, --shard=$(JOB_COMPLETION_INDEX)]
          # Allow about 8 bytes of memory for each posting of a shard.
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: asc-publish
  labels:
    asc/step: publish
spec:
  backoffLimit: 2
  template:
    spec:
      containers:
        - name: build
          command: [asc, stage, publish, --work=/build/work, --out=$(INDEX_URL), --overwrite]
          env:
            - {name: INDEX_URL, value: unset}
          envFrom:
            - secretRef:
                name: asc-store
                optional: true
            - secretRef:  # the later source wins
                name: asc-write-store
                optional: true
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
