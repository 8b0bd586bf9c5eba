# docs/operations.md says what to do about each.
groups:
  - name: leveret-server
    rules:
      - alert: LeveretDown
        expr: up{job="leveret"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the login for its metrics."
      - alert: LeveretRestarting
        expr: resets(leveret_uptime_seconds[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour."
      - alert: LeveretDiskFull
        expr: leveret_alarm{name="disk"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses publishes, because its disk is nearly full."
      - alert: LeveretDiskFilling
        expr: predict_linear(leveret_disk_room_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this rate, the disk of {{ $labels.instance }} is full within four hours."
      - alert: LeveretDamage
        expr: leveret_alarm{name="damage"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has messages that it cannot read back."
      - alert: LeveretSlowSync
        expr: histogram_quantile(0.99, rate(leveret_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One sync in a hundred takes over 100 ms on {{ $labels.instance }}."
      - alert: LeveretHeldLimit
        expr: leveret_alarm{name="held"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Consumers hold all the deliveries that {{ $labels.instance }} allows."
      - alert: LeveretConnectionsNearLimit
        expr: leveret_connections / leveret_connections_limit > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its limit on connections."
      - alert: LeveretConnectionsRefused
        expr: increase(leveret_connections_refused_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has turned connections away."
      - alert: LeveretQueuesNearLimit
        expr: leveret_queues / leveret_queues_limit > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its limit on queues."

  - name: leveret-queues
    rules:
      - alert: LeveretJobsWaiting
        # A scrape may leave out a queue's age, which must not start the wait again.
        expr: last_over_time(leveret_queue_oldest_age_seconds[5m]) > 15 * 60 and leveret_queue_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job has waited over 15 minutes in {{ $labels.queue }} of {{ $labels.vhost }}."
      - alert: LeveretDeadJobs
        expr: delta(leveret_queue_jobs{state="dead"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} of {{ $labels.vhost }} has new dead jobs."
      - alert: LeveretMessagesDropped
        expr: increase(leveret_queue_discarded_total{reason=~"expired|overflowed|rejected"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} of {{ $labels.vhost }} has dropped {{ $labels.reason }} messages."
      - alert: LeveretQueueFull
        expr: increase(leveret_queue_discarded_total{reason="refused"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} of {{ $labels.vhost }} is full, and has refused messages."
      - alert: LeveretUnroutable
        expr: increase(leveret_exchange_unroutable_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: 'No queue took some messages from the exchange "{{ $labels.exchange }}" of {{ $labels.vhost }}.'
