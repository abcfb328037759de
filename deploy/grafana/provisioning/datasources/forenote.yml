# The addresses are those of the Compose file. The dashboards find their data sources by these uids.
apiVersion: 1
datasources:
  - name: Forenote metrics
    uid: forenote-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 30s
  - name: Forenote history
    uid: forenote-postgres
    type: grafana-postgresql-datasource
    url: postgres:5432
    user: forenote_reader
    jsonData:
      database: forenote
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 10
    secureJsonData:
      password: $FORENOTE_READER_PASSWORD
