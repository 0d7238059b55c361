apiVersion: v1
kind: Service
metadata:
  name: asc-gateway
spec:
  selector:
    app.kubernetes.io/name: asc
    app.kubernetes.io/component: gateway
  ports:
    - name: https
      port: 443
      targetPort: https
