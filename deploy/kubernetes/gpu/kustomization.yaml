# One GPU for each worker.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: headgate-(prefill|decode)}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        # A new pod may have to wait for the old one's GPUs.
        strategy:
          rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: headgate
                image: headgate:cuda
                env:
                  - {name: HEADGATE_DEVICE, value: cuda}
                resources:
                  requests: {cpu: "4", memory: 16Gi}
                  limits: {cpu: null, memory: 16Gi, nvidia.com/gpu: 1}
                volumeMounts:
                  - {name: shm, mountPath: /dev/shm}
            volumes:
              # NCCL needs more than a container's default 64 MiB.
              - {name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
