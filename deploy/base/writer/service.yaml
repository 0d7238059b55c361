# Not headless: the address outlasts the pod, so a retry reaches the next without waiting for DNS.
apiVersion: v1
kind: Service
metadata:
  name: asc-writer
spec:
  selector:
    app.kubernetes.io/name: asc
    app.kubernetes.io/component: writer
  ports:
    - name: grpc
      port: 50050
      targetPort: grpc
