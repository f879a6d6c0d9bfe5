apiVersion: 1
providers:
  - name: headgate
    type: file
    options:
      path: $HEADGATE_DASHBOARDS
