# The loader as a standalone Deployment. Replicas share the partitions. A new pod exits if all of its
# routes fail their startup checks, which blocks the rollout while the old pods continue to load.
# A pod that cannot reach a server retries.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: loader
spec:
  replicas: 2
  minReadySeconds: 30
  selector:
    matchLabels: {app: loader}
  template:
    metadata:
      labels: {app: loader}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      containers:
        - name: loader
          image: loader
          args: [run, --config=/etc/loader/loader.yaml, "--listen=:9090"]
          ports:
            - {name: loader-http, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: loader-http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: loader-http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 576Mi}
            limits: {cpu: "2", memory: 576Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: loader-config, mountPath: /etc/loader, readOnly: true}
            - {name: loader-secrets, mountPath: /run/secrets/loader, readOnly: true}
      volumes:
        - {name: loader-config, configMap: {name: loader}}
        - {name: loader-secrets, secret: {secretName: loader}}
