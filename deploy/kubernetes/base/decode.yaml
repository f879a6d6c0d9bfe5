apiVersion: apps/v1
kind: Deployment
metadata:
  name: headgate-decode
  labels: &role {app.kubernetes.io/component: decode}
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
          args: [decode]
          ports: [{name: http, containerPort: 30002}]
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {cpu: "2", memory: 6Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: headgate-decode
spec:
  # Headless, so that the router sees each pod.
  clusterIP: None
  selector: {app.kubernetes.io/component: decode}
  ports: [{name: http, port: 30002}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headgate-decode
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: decode}}
