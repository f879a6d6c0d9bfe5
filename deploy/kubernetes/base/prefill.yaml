apiVersion: apps/v1
kind: Deployment
metadata:
  name: headgate-prefill
  labels: &role {app.kubernetes.io/component: prefill}
spec:
  # The old pod stays until DNS caches have told the router of the new one.
  minReadySeconds: 40
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {matchLabels: *role}
  template:
    metadata: {labels: *role}
    spec:
      containers:
        - name: headgate
          args: [prefill]
          ports: [{name: http, containerPort: 30001}]
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {cpu: "2", memory: 6Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: headgate-prefill
spec:
  # Headless, so that the router sees each pod.
  clusterIP: None
  selector: {app.kubernetes.io/component: prefill}
  ports: [{name: http, port: 30001}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headgate-prefill
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: prefill}}
