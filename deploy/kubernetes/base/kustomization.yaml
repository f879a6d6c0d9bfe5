# It needs the Secret "headgate", and the image in a registry: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: headgate}
    includeSelectors: true
resources:
  - router.yaml
  - prefill.yaml
  - decode.yaml
  - network-policy.yaml
patches:
  - path: common.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: headgate
    files: [headgate.yaml]
