# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy embedded service raises nothing, through a blip, a failed poll and a short burst
    interval: 1m
    input_series:
      - {series: 'up{job="forenote"}', values: "1x10 0 0 1x120"}
      - {series: 'forenote_task_stalled{task="service"}', values: "0x130"}
      - {series: "forenote_store_up", values: "1x10 0 1x120"}
      - {series: "forenote_last_run_timestamp_seconds", values: "0+60x130"}
      - {series: 'forenote_outbox_wait_seconds{channel="duty"}', values: "0+60x10 0x120"}
      - {series: "forenote_unnotified_events", values: "40x10 0x120"}
      - {series: 'forenote_source_consecutive_failures{source="a"}', values: "1x30 0x100"}
      - {series: 'forenote_source_condition{source="a",condition="fresh"}', values: "1x130"}
      - {series: 'forenote_source_condition{source="a",condition="overdue"}', values: "0x130"}
      - {series: 'forenote_consumer_lag_messages{topic="counts",partition="0"}', values: "900x10 0x120"}
      - {series: "forenote_set_aside_messages_total", values: "7x130"}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: the service stops answering, and its workers vanish
    interval: 1m
    input_series:
      - {series: 'up{job="forenote"}', values: "1 0x20"}
      - {series: 'up{job="forenote-workers"}', values: "1 1 stale"}
    alert_rule_test:
      - {alertname: ForenoteDown, eval_time: 4m, exp_alerts: []}
      - alertname: ForenoteDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: forenote}
            exp_annotations: {summary: "A process of job forenote does not answer."}
      - alertname: ForenoteNoWorkers
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker is running, so new figures are not judged."}

  - name: nothing is scraped at all
    alert_rule_test:
      - alertname: ForenoteDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: forenote}
            exp_annotations: {summary: "A process of job forenote does not answer."}

  - name: the service answers but does no work
    interval: 1m
    input_series:
      - {series: 'forenote_task_stalled{task="service"}', values: "0 1x70"}
      - {series: "forenote_store_up", values: "1 0x70"}
      - {series: "forenote_last_run_timestamp_seconds", values: "0x70"}
      - {series: "forenote_unnotified_events", values: "3x70"}
      - {series: 'forenote_outbox_wait_seconds{channel="duty"}', values: "0+60x70"}
    alert_rule_test:
      - alertname: ForenoteStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, task: service}
            exp_annotations: {summary: "The task service has stalled."}
      - alertname: ForenoteStoreDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Forenote cannot read its database."}
      - alertname: ForenoteNotRunning
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The service has stopped doing its rounds, so no alert goes out."}
      - alertname: ForenoteDeliveryStuck
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical, channel: duty}
            exp_annotations: {summary: "A message has waited over 30 minutes for the channel duty."}
      - alertname: ForenoteNotifierBehind
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Episode events have waited an hour to become messages."}

  - name: figures do not come in
    interval: 1m
    input_series:
      - {series: 'forenote_source_consecutive_failures{source="a"}', values: "0+1x70"}
      - {series: 'forenote_source_condition{source="b",condition="overdue"}', values: "1x70"}
      - {series: 'forenote_source_condition{source="c",condition="held"}', values: "1x70"}
      - {series: 'forenote_consumer_lag_messages{topic="counts",partition="0"}', values: "60x70"}
      - {series: 'forenote_consumer_lag_messages{topic="counts",partition="1"}', values: "60x70"}
      - {series: "forenote_set_aside_messages_total", values: "0x5 1x65"}
    alert_rule_test:
      - alertname: ForenoteSourceFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, source: a}
            exp_annotations: {summary: "The source a has failed three or more polls in a row."}
      - alertname: ForenoteSourceLate
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, source: b}
            exp_annotations: {summary: "The source b has not brought the figures that are due."}
      - alertname: ForenoteSourceHeld
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, source: c}
            exp_annotations: {summary: "The source c has a release held, or its newest figures rejected."}
      - alertname: ForenoteLagging
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, topic: counts}
            exp_annotations: {summary: "The workers are behind on counts."}
      - alertname: ForenoteMessagesSetAside
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Kafka messages were set aside in the last hour. The Sources page says why."}
