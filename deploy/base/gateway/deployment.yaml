apiVersion: apps/v1
kind: Deployment
metadata:
  name: asc-gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: asc
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: asc
        app.kubernetes.io/component: gateway
        asc/client: "true"  # for the daemons' NetworkPolicy
    spec:
      terminationGracePeriodSeconds: 35  # preStop, and then a drain of up to 20 s
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: asc
              app.kubernetes.io/component: gateway
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: asc
              app.kubernetes.io/component: gateway
      containers:
        - name: gateway
          image: asc-search
          command:
            - asc
            - gateway
            - asc.$(NAMESPACE).svc:50051
            - "--host=::"
            - --port=8443
            - --health-port=8081
            - --metrics-port=9090
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --token-file=/secrets/token/token
            - --daemon-tls-ca=/ca/ca.crt
            - --daemon-token-file=/secrets/token/token
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - {name: https, containerPort: 8443}
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 9090}
          # Not /readyz: a restart would not bring back daemons that are down.
          startupProbe:
            httpGet: {port: 8081, path: /livez}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {port: 8081, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {port: 8081, path: /livez}
            periodSeconds: 10
            timeoutSeconds: 5
          # The Service sends it new connections until every node has learnt that it is ending.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: token, mountPath: /secrets/token, readOnly: true}
            - {name: ca, mountPath: /ca, readOnly: true}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
      volumes:
        - name: tls
          secret: {secretName: asc-gateway-tls, defaultMode: 0440}
        - name: token
          secret: {secretName: asc-token, defaultMode: 0440}
        - name: ca
          configMap: {name: asc-ca}
