apiVersion: apps/v1
kind: Deployment
metadata:
  name: headgate-router
  labels: &role {app.kubernetes.io/component: router}
spec:
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector: {matchLabels: *role}
  template:
    metadata: {labels: *role}
    spec:
      containers:
        - name: headgate
          args: [router]
          ports: [{name: http, containerPort: 30000}]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          env:
            - name: HEADGATE_API_KEY
              valueFrom:
                secretKeyRef: {name: headgate, key: api-key}
            - name: HEADGATE_ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: headgate, key: admin-key}
          # Lets the Service drop this pod before it turns requests away.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  name: headgate-router
spec:
  selector: {app.kubernetes.io/component: router}
  ports: [{name: http, port: 30000}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headgate-router
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: router}}
