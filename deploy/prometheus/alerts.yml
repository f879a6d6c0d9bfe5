# Each alert has a section in ../runbooks.md.
groups:
  - name: headgate
    rules:
      - alert: HeadgateBacklog
        expr: headgate_backlog_seconds * (headgate_queued_requests > bool 0) / headgate_deadline_seconds > 0.5
        for: 5s
        labels:
          severity: warning
        annotations:
          summary: "The backlog is {{ $value | humanizePercentage }} of the deadline."
          runbook: deploy/runbooks.md#headgatebacklog

      - alert: HeadgateRefusing
        expr: >-
          sum by (instance) (rate(headgate_refusals_total{cause=~"overloaded|deadline_missed|queue_full|intake_full"}[1m]))
          / clamp_min(sum by (instance) (rate(headgate_requests_total[1m])), 0.001) > 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are refused for lack of capacity."
          runbook: deploy/runbooks.md#headgaterefusing

      - alert: HeadgateFailing
        expr: >-
          sum by (instance) (rate(headgate_requests_total{cause=~"no_worker|attempts_exhausted|rejected_by_worker"}[1m]))
          / clamp_min(sum by (instance) (rate(headgate_requests_total[1m])), 0.001) > 0.05
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."
          runbook: deploy/runbooks.md#headgatefailing

      - alert: HeadgateDecodeKvExhausted
        expr: headgate_diagnosis{cause="decode_kv_exhausted"} > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Requests wait for free capacity on decode workers."
          runbook: deploy/runbooks.md#headgatedecodekvexhausted

      - alert: HeadgateTransferStalled
        expr: max_over_time(headgate_diagnosis{cause="transfer_stalled"}[30s]) > 0
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "KV pages are late or failing between prefill and decode."
          runbook: deploy/runbooks.md#headgatetransferstalled

      - alert: HeadgateWorkerDown
        expr: headgate_workers{state="down"} > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} {{ $labels.role }} workers are down."
          runbook: deploy/runbooks.md#headgateworkerdown

      - alert: HeadgateNotServing
        expr: headgate_diagnosis{cause="not_serving"} > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "A model has no decode worker in service."
          runbook: deploy/runbooks.md#headgatenotserving

      - alert: HeadgateRouterDown
        expr: up{job="headgate-router"} < 1
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The router does not answer."
          runbook: deploy/runbooks.md#headgaterouterdown

      - alert: HeadgateTenantLimited
        expr: max_over_time(headgate_diagnosis{cause="tenant_limited"}[1m]) > 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "A tenant keeps meeting its limits."
          runbook: deploy/runbooks.md#headgatetenantlimited

      - alert: HeadgateClientTimeouts
        expr: max_over_time(headgate_diagnosis{cause=~"client_timeouts|deadline_too_short"}[1m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Requests run out of time with no queue before them."
          runbook: deploy/runbooks.md#headgateclienttimeouts

      - alert: HeadgateDamagedKv
        expr: increase(headgate_damaged_pages_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Cached blocks failed their checksum or had gone."
          runbook: deploy/runbooks.md#headgatedamagedkv

      - alert: HeadgateGpuThrottled
        expr: max by (uuid, reason) (headgate_gpu_throttled{reason!="power"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.uuid }} is slowed down ({{ $labels.reason }})."
          runbook: deploy/runbooks.md#headgategputhrottled
