# One host with eight 80 GB GPUs and 480 GB of memory: four ranks a side, and 300 GB of host cache in all.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, models.yaml]
components: [../../gpu, ../../monitoring]
configMapGenerator:
  - name: headgate
    behavior: replace
    files: [headgate.yaml]
patches:
  - target: {kind: Deployment, name: headgate-(prefill|decode)}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        # The first start downloads 160 GB, which takes over two hours at 20 MB/s.
        progressDeadlineSeconds: 10800
        template:
          spec:
            # Both workers mount one ReadWriteOnce volume. The router needs no weights.
            affinity:
              podAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: {app.kubernetes.io/name: headgate}
                      matchExpressions:
                        - {key: app.kubernetes.io/component, operator: In, values: [prefill, decode]}
            volumes:
              - {name: models, emptyDir: null, persistentVolumeClaim: {claimName: headgate-models}}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: headgate-prefill
      spec:
        template:
          spec:
            containers:
              - name: headgate
                args: [prefill, --hicache-size=240GB]
                resources:
                  requests: {cpu: "16", memory: 310G}
                  limits: {memory: 310G, nvidia.com/gpu: 4}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: headgate-decode
      spec:
        template:
          spec:
            containers:
              - name: headgate
                args: [decode, --hicache-size=60GB]
                resources:
                  requests: {cpu: "16", memory: 110G}
                  limits: {memory: 110G, nvidia.com/gpu: 4}
