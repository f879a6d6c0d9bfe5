# What the three Deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  # A new pod downloads and loads the model, and may wait for the hub's rate limit. The default is 600.
  progressDeadlineSeconds: 3600
  template:
    spec:
      automountServiceAccountToken: false
      # Service links would set HEADGATE_PORT, HEADGATE_PREFILL_PORT and the like.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: headgate
          image: headgate:cpu
          env:
            - {name: HEADGATE_CONFIG, value: /etc/headgate/headgate.yaml}
            - name: HEADGATE_CLUSTER_SECRET
              valueFrom:
                secretKeyRef: {name: headgate, key: cluster-secret}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: headgate, key: hf-token, optional: true}
          # A service is live, though not ready, while it downloads and loads its model.
          startupProbe:
            httpGet: {path: /q/health/live, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /q/health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /q/health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/headgate, readOnly: true}
            - {name: models, mountPath: /models}
            - {name: home, mountPath: /var/lib/headgate}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: headgate}}
        - {name: models, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
