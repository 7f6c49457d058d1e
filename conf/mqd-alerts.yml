# Prometheus alert rules for the figures of `mqctl stats --prometheus`. Name this file under
# `rule_files`, and change the thresholds to suit your jobs.
groups:
  - name: mqd
    rules:
      - alert: MqdWorkIsLate
        expr: mqd_looper_oldest_age_seconds > 15 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Work in {{ $labels.looper }} has been due for {{ $value | humanizeDuration }}
          description: "`mqctl dump LOOPER` says what holds it up."

      # A group that is new since the last scrape has no rise to show, so its count itself is taken.
      - alert: MqdJobsAreDying
        expr: >
          increase(mqd_group_died_total[15m]) > 0
          or (mqd_group_died_total > 0 unless mqd_group_died_total offset 15m)
        labels:
          severity: warning
        annotations:
          summary: The group {{ $labels.group }} in {{ $labels.looper }} is giving jobs up
          description: "`mqctl dead` says why, and `mqctl retry LOOPER` tries them again."

      - alert: MqdGroupHasNoWorker
        expr: mqd_group_ready_copies > 0 and mqd_group_members == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The group {{ $labels.group }} in {{ $labels.looper }} has jobs and no worker
          description: Start its worker. `mqctl ungroup LOOPER GROUP` deletes it, and its jobs too.

      - alert: MqdLimitIsNear
        expr: >
          label_replace(mqd_charged_memory_bytes / mqd_max_memory_bytes,
            "limit", "max_memory", "", "") > 0.8
          or label_replace(mqd_clients / mqd_max_clients, "limit", "max_clients", "", "") > 0.8
          or label_replace(mqd_looper_messages / mqd_looper_max_messages,
            "limit", "max_messages", "", "") > 0.8
          or label_replace(mqd_looper_message_bytes / mqd_looper_max_bytes,
            "limit", "max_bytes", "", "") > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.looper "The daemon" }} is at {{ $value | humanizePercentage }}
            of {{ $labels.limit }}
          description: >-
            `mqctl stats` shows which looper holds what. One that drops its oldest is meant to be
            full, and can be silenced.

      - alert: MqdRefusesPosts
        expr: increase(mqd_looper_refused_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Posts to {{ $labels.looper }} are refused at a limit
          description: >-
            `mqctl dump LOOPER` says why it does not drain. Dead copies take room too, until
            `mqctl purge`.

      - alert: MqdStoreIsFailing
        expr: mqd_store_failing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The store cannot be written, so durable posts are refused
          description: The daemon's log says why. Most often the disk is full.

      - alert: MqdStoreWasSetAside
        expr: mqd_store_set_aside == 1
        labels:
          severity: critical
        annotations:
          summary: The store was damaged, and the daemon started empty
          description: "`mqctl stats` says where the old one is."
