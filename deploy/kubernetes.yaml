# First: kubectl create secret generic leveret --from-file=admin-password
# and put the image that you built from deploy/Dockerfile below.
apiVersion: v1
kind: Service
metadata:
  name: leveret
  labels: { app.kubernetes.io/name: leveret }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: leveret }
  ports:
    - { name: grpc, port: 50051 }
    - { name: amqp, port: 5672 }
    - { name: http, port: 15672 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: leveret
  labels: { app.kubernetes.io/name: leveret }
spec:
  serviceName: leveret
  # There is no replication. A second pod would be another server, with other queues.
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: leveret }
  template:
    metadata:
      labels: { app.kubernetes.io/name: leveret }
    spec:
      automountServiceAccountToken: false
      # They would add LEVERET_* variables, which the server takes its settings from.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: leveret
          image: registry.example.com/leveret:0.1.0
          env:
            - { name: LEVERET_ADMIN_PASSWORD_FILE, value: /run/leveret/admin-password }
            - { name: LEVERET_LOG_FORMAT, value: json }
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: amqp, containerPort: 5672 }
            - { name: http, containerPort: 15672 }
          # With a certificate on the server, each probe needs "scheme: HTTPS".
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 6
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/leveret }
            - { name: admin-password, mountPath: /run/leveret, readOnly: true }
      volumes:
        - name: admin-password
          secret: { secretName: leveret, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
