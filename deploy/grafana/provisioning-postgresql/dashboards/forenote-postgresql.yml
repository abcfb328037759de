apiVersion: 1
providers:
  - name: Forenote history
    folder: Forenote
    type: file
    options:
      path: /etc/grafana/forenote/postgresql
