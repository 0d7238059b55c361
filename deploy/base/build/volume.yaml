# This volume holds corpus.jsonl and the work folder: allow three times the corpus's size.
# User 10001 must be able to write to it: see "Volumes" in docs/kubernetes.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: asc-build
  labels:
    asc/step: volume
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
