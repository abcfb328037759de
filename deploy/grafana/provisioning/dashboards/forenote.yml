apiVersion: 1
providers:
  - name: Forenote
    folder: Forenote
    type: file
    options:
      path: /etc/grafana/forenote/prometheus
