# For `promtool test rules`: each alert fires for what is wrong, and not for its healthy neighbour.
rule_files:
  - ../../conf/mqd-alerts.yml
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'mqd_looper_oldest_age_seconds{looper="late"}', values: 0+60x30 }
      - { series: 'mqd_looper_oldest_age_seconds{looper="busy"}', values: 900x30 }
    alert_rule_test:
      - { eval_time: 20m, alertname: MqdWorkIsLate }
      - eval_time: 21m
        alertname: MqdWorkIsLate
        exp_alerts:
          - exp_labels: { looper: late, severity: warning }
            exp_annotations:
              summary: Work in late has been due for 21m 0s
              description: "`mqctl dump LOOPER` says what holds it up."

  - interval: 1m
    input_series:
      - { series: 'mqd_group_died_total{looper="q",group="dying"}', values: 0x19 1x30 }
      - { series: 'mqd_group_died_total{looper="q",group="new"}', values: _x20 1x30 }
      - { series: 'mqd_group_died_total{looper="q",group="mended"}', values: 7x50 }
      - { series: 'mqd_group_died_total{looper="q",group="restarted"}', values: 7x19 0x30 }
      - { series: 'mqd_looper_refused_total{looper="full"}', values: 0x19 5x30 }
      - { series: 'mqd_looper_refused_total{looper="emptied"}', values: 5x50 }
    promql_expr_test:
      - expr: count by (alertname, looper, group) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples:
          - { labels: '{alertname="MqdJobsAreDying",looper="q",group="dying"}', value: 1 }
          - { labels: '{alertname="MqdJobsAreDying",looper="q",group="new"}', value: 1 }
          - { labels: '{alertname="MqdRefusesPosts",looper="full"}', value: 1 }
      - { expr: ALERTS, eval_time: 45m }

  - interval: 1m
    input_series:
      - { series: 'mqd_group_ready_copies{looper="q",group="left"}', values: 3x10 }
      - { series: 'mqd_group_members{looper="q",group="left"}', values: 0x10 }
      - { series: 'mqd_group_ready_copies{looper="q",group="restarting"}', values: 3x10 }
      - { series: 'mqd_group_members{looper="q",group="restarting"}', values: 1x6 0x3 }
      - { series: 'mqd_group_ready_copies{looper="q",group="empty"}', values: 0x10 }
      - { series: 'mqd_group_members{looper="q",group="empty"}', values: 0x10 }
      - { series: 'mqd_store_failing{instance="full"}', values: 1x10 }
      - { series: 'mqd_store_failing{instance="sound"}', values: 0x10 }
      - { series: 'mqd_store_set_aside{instance="damaged"}', values: 1x10 }
    promql_expr_test:
      - expr: count by (alertname, group, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="MqdGroupHasNoWorker",group="left"}', value: 1 }
          - { labels: '{alertname="MqdStoreIsFailing",instance="full"}', value: 1 }
          - { labels: '{alertname="MqdStoreWasSetAside",instance="damaged"}', value: 1 }

  - interval: 1m
    input_series:
      - { series: mqd_charged_memory_bytes, values: 90x10 }
      - { series: mqd_max_memory_bytes, values: 100x10 }
      - { series: mqd_clients, values: 80x10 }
      - { series: mqd_max_clients, values: 100x10 }
      - { series: 'mqd_looper_messages{looper="q"}', values: 95x10 }
      - { series: 'mqd_looper_max_messages{looper="q"}', values: 100x10 }
      - { series: 'mqd_looper_message_bytes{looper="q"}', values: 85x10 }
      - { series: 'mqd_looper_max_bytes{looper="q"}', values: 100x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: MqdLimitIsNear
        exp_alerts:
          - exp_labels: { limit: max_memory, severity: warning }
            exp_annotations:
              summary: The daemon is at 90% of max_memory
              description: &full >-
                `mqctl stats` shows which looper holds what. One that drops its oldest is meant to be
                full, and can be silenced.
          - exp_labels: { limit: max_messages, looper: q, severity: warning }
            exp_annotations: { summary: q is at 95% of max_messages, description: *full }
          - exp_labels: { limit: max_bytes, looper: q, severity: warning }
            exp_annotations: { summary: q is at 85% of max_bytes, description: *full }
