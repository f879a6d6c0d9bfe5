# For a router at 127.0.0.1:30000. The workers are found through it.
global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: headgate-router
    # With --private-metrics:
    # authorization:
    #   credentials_file: /etc/prometheus/headgate-admin-key
    static_configs:
      - targets: ["127.0.0.1:30000"]
        labels:
          role: router

  - job_name: headgate-worker
    http_sd_configs:
      - url: http://127.0.0.1:30000/prometheus/targets
        refresh_interval: 5s
        # If the router has a key:
        # authorization:
        #   credentials_file: /etc/prometheus/headgate-admin-key
