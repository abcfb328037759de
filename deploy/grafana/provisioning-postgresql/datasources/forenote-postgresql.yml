# The address is that of the Compose file. The dashboards find their data source by this uid.
apiVersion: 1
datasources:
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
