# Loads a range of one route, and verifies it. An interrupted backfill exits with status 0, so
# verify determines whether the Job is complete. Each retry resumes from the last commit.
# verify requires grants that loading does not: see docs/security.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: loader-backfill
spec:
  backoffLimit: 6
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      initContainers:
        - name: backfill
          image: loader
          args: [backfill, --config=/etc/loader/loader.yaml]
          env: &range
            - {name: LOADER_TOPIC, value: audit}
            - {name: LOADER_FROM, value: "2026-03-01"}
            - {name: LOADER_TO, value: "2026-04-01"}
          resources: &resources
            requests: {cpu: "1", memory: 576Mi}
            limits: {cpu: "4", memory: 576Mi}
          securityContext: &security-context
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: &mounts
            - {name: loader-config, mountPath: /etc/loader, readOnly: true}
            - {name: loader-secrets, mountPath: /run/secrets/loader, readOnly: true}
      containers:
        - name: verify
          image: loader
          args: [verify, --config=/etc/loader/loader.yaml]
          env: *range
          resources: *resources
          securityContext: *security-context
          volumeMounts: *mounts
      volumes:
        - {name: loader-config, configMap: {name: loader}}
        - {name: loader-secrets, secret: {secretName: loader}}
