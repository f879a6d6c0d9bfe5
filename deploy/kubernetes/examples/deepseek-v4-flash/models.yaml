apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: headgate-models
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 200Gi}
