# One broker with one volume. It needs a Secret with its users:
#   divvy passwd passwd alice
#   kubectl create secret generic divvy-users --from-file=passwd
apiVersion: v1
kind: ConfigMap
metadata:
  name: divvy
data:
  divvy.toml: |
    data_dir = "/var/lib/divvy"

    [[listener]]
    bind = "0.0.0.0:1883"

    [auth]
    password_file = "/etc/divvy/passwd"

    [admin]
    # Probes come to the pod's address and carry no token. Commands use loopback, inside the pod.
    bind = "0.0.0.0:9883"
    allow_unencrypted = true
---
apiVersion: v1
kind: Service
metadata:
  name: divvy
spec:
  selector:
    app: divvy
  ports:
    - name: mqtt
      port: 1883
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: divvy
spec:
  serviceName: divvy
  # A second replica would be a separate broker, with other sessions and queues.
  replicas: 1
  selector:
    matchLabels:
      app: divvy
  template:
    metadata:
      labels:
        app: divvy
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: divvy
          # Where you have pushed the image that the Dockerfile builds.
          image: registry.example.com/divvy:0.1.0
          env:
            - name: DIVVY__LOG__FORMAT
              value: json
          ports:
            - name: mqtt
              containerPort: 1883
            - name: admin
              containerPort: 9883
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            # divvy's default limits follow this.
            limits:
              memory: 1Gi
          # The port opens once the stored data is recovered. /healthz itself waits 5 seconds.
          startupProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            timeoutSeconds: 6
            failureThreshold: 450
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            timeoutSeconds: 6
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 6
            failureThreshold: 6
          volumeMounts:
            - name: config
              mountPath: /etc/divvy
              readOnly: true
            - name: data
              mountPath: /var/lib/divvy
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - configMap:
                  name: divvy
              - secret:
                  name: divvy-users
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
