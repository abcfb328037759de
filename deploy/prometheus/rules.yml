# The health of the monitor itself. Rises and falls are Forenote's own alerts, and are not repeated here.
groups:
  - name: forenote
    rules:
      - alert: ForenoteDown
        expr: up{job=~"forenote.*"} == 0 or absent(up{job="forenote"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A process of job {{ $labels.job }} does not answer."

      # Workers that are gone drop out of DNS, and so leave no failed scrape behind.
      - alert: ForenoteNoWorkers
        expr: count(max_over_time(up{job="forenote-workers"}[7d])) unless count(up{job="forenote-workers"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is running, so new figures are not judged."

      - alert: ForenoteStalled
        expr: forenote_task_stalled == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The task {{ $labels.task }} has stalled."

      - alert: ForenoteStoreDown
        expr: forenote_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Forenote cannot read its database."

      # Where `forenote run --once` runs on a schedule beside `forenote serve`, allow for that schedule.
      - alert: ForenoteNotRunning
        expr: time() - max(forenote_last_run_timestamp_seconds) > 15 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The service has stopped doing its rounds, so no alert goes out."

      - alert: ForenoteDeliveryStuck
        expr: max by (channel) (forenote_outbox_wait_seconds) > 30 * 60
        labels: {severity: critical}
        annotations:
          summary: "A message has waited over 30 minutes for the channel {{ $labels.channel }}."

      - alert: ForenoteNotifierBehind
        expr: max(forenote_unnotified_events) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Episode events have waited an hour to become messages."

      - alert: ForenoteSourceFailing
        expr: max by (source) (forenote_source_consecutive_failures) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has failed three or more polls in a row."

      - alert: ForenoteSourceLate
        expr: max by (source) (forenote_source_condition{condition=~"overdue|old|waiting"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has not brought the figures that are due."

      - alert: ForenoteSourceHeld
        expr: max by (source) (forenote_source_condition{condition=~"held|rejected"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} has a release held, or its newest figures rejected."

      - alert: ForenoteLagging
        expr: sum by (topic) (forenote_consumer_lag_messages) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The workers are behind on {{ $labels.topic }}."

      - alert: ForenoteMessagesSetAside
        expr: max(increase(forenote_set_aside_messages_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Kafka messages were set aside in the last hour. The Sources page says why."
