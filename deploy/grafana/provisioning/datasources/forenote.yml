# The address is that of the Compose file. The dashboards find their data source by this uid.
apiVersion: 1
datasources:
  - name: Forenote metrics
    uid: forenote-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 30s
