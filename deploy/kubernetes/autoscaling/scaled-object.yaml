apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: headgate-prefill
spec:
  scaleTargetRef: {name: headgate-prefill}
  minReplicaCount: 1
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A worker takes minutes to load, and its cache goes with it.
        scaleUp:
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    - type: prometheus
      # The backlog is already a wait, so it is not divided among the replicas.
      metricType: Value
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # With several stacks on one Prometheus, add {namespace="..."}.
        query: max(avg_over_time(headgate_backlog_seconds[1m]))
        # Keep it well under the deadline, at which admission caps the backlog.
        threshold: "10"
