apiVersion: 1
datasources:
  - name: Headgate Prometheus
    uid: headgate-prometheus
    type: prometheus
    access: proxy
    url: $HEADGATE_PROMETHEUS_URL
    jsonData:
      timeInterval: 5s
