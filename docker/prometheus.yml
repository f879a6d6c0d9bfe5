# For the Compose stack, whose DNS gives an address for each replica.
global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: headgate-router
    static_configs:
      - {targets: ["router:30000"], labels: {role: router}}

  - job_name: headgate-worker
    dns_sd_configs:
      - {names: [prefill], type: A, port: 30001, refresh_interval: 5s}
      - {names: [decode], type: A, port: 30002, refresh_interval: 5s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: role}
