# Workers hear only from Headgate's own pods, and from Prometheus in the namespace "monitoring".
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: headgate-workers
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: headgate}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [prefill, decode]}
  policyTypes: [Ingress]
  ingress:
    # On any port, since UCX chooses its own.
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: headgate}}
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      ports: [{port: http}]
