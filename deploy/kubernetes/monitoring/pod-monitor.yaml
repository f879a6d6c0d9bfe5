apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: headgate
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: headgate}
  podMetricsEndpoints:
    - port: http
      interval: 5s
      # The labels that the alerts and the dashboard go by.
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: role}
        - {targetLabel: job, replacement: headgate-worker}
        - {sourceLabels: [role], regex: router, targetLabel: job, replacement: headgate-router}
