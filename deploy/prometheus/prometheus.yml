# The addresses are those of the Compose file. docs/grafana.md has the few lines that the embedded service needs.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: forenote
    static_configs:
      - targets: ["service:8470"]
    basic_auth:
      username: prometheus
      password_file: /run/secrets/metrics_password

  - job_name: forenote-workers
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9470
