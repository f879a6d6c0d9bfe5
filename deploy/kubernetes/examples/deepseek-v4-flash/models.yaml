apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: headgate-models
spec:
  # All three pods are on the one host.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 200Gi}
