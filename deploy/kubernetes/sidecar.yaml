# The loader as a native sidecar, which needs Kubernetes 1.29. Copy the init container and the
# volumes into your application's pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      # The application's shutdown time, plus 30 s for the loader.
      terminationGracePeriodSeconds: 60
      initContainers:
        # The sidecar has no startup or readiness probe, because either probe would block the application.
        - name: loader
          image: loader
          restartPolicy: Always
          args: [run, --config=/etc/loader/loader.yaml, "--listen=:9090", --wait-for-servers, --stay-up]
          ports:
            - {name: loader-http, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: loader-http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 256Mi}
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
      containers:
        - name: app
          image: your-application
      volumes:
        - {name: loader-config, configMap: {name: loader}}
        - {name: loader-secrets, secret: {secretName: loader}}
