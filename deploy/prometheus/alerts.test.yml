# For "promtool test rules". Each alert must fire for the server "bad", and not for "good".
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'up{instance="good", job="leveret"}', values: 1 0 1 1 }
      - { series: 'up{instance="bad", job="leveret"}', values: 1 0 0 0 }
    alert_rule_test:
      - alertname: LeveretDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, job: leveret }
            exp_annotations: { summary: 'bad does not answer, or refuses the login for its metrics.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_uptime_seconds{instance="good"}', values: 900 5 65 125 185 245 }
      - { series: 'leveret_uptime_seconds{instance="bad"}', values: 900 5 65 5 65 5 }
    alert_rule_test:
      - alertname: LeveretRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: 'bad has restarted 3 times in half an hour.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_alarm{instance="good", name="disk"}', values: 0 0 }
      - { series: 'leveret_alarm{instance="bad", name="disk"}', values: 0 1 }
      - { series: 'leveret_alarm{instance="good", name="held"}', values: 1 1 }
    alert_rule_test:
      - alertname: LeveretDiskFull
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, name: disk }
            exp_annotations: { summary: 'bad refuses publishes, because its disk is nearly full.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_disk_room_bytes{instance="good"}', values: 9000-10x60 }
      - { series: 'leveret_disk_room_bytes{instance="bad"}', values: 9000-100x60 }
    alert_rule_test:
      - alertname: LeveretDiskFilling
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: 'At this rate, the disk of bad is full within four hours.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_alarm{instance="good", name="damage"}', values: 0 0 }
      - { series: 'leveret_alarm{instance="bad", name="damage"}', values: 0 1 }
    alert_rule_test:
      - alertname: LeveretDamage
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, name: damage }
            exp_annotations: { summary: 'bad has messages that it cannot read back.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_sync_seconds_bucket{instance="good", le="0.05"}', values: 0+999x20 }
      - { series: 'leveret_sync_seconds_bucket{instance="bad", le="0.05"}', values: 0+900x20 }
      - { series: 'leveret_sync_seconds_bucket{instance="good", le="0.5"}', values: 0+1000x20 }
      - { series: 'leveret_sync_seconds_bucket{instance="bad", le="0.5"}', values: 0+1000x20 }
      - { series: 'leveret_sync_seconds_bucket{instance="good", le="+Inf"}', values: 0+1000x20 }
      - { series: 'leveret_sync_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1000x20 }
    alert_rule_test:
      - alertname: LeveretSlowSync
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: 'One sync in a hundred takes over 100 ms on bad.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_alarm{instance="good", name="held"}', values: 0x3 1x3 }
      - { series: 'leveret_alarm{instance="bad", name="held"}', values: 1x7 }
    alert_rule_test:
      - alertname: LeveretHeldLimit
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, name: held }
            exp_annotations: { summary: 'Consumers hold all the deliveries that bad allows.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_connections{instance="good"}', values: 80x6 }
      - { series: 'leveret_connections{instance="bad"}', values: 90x6 }
      - { series: 'leveret_connections_limit{instance="good"}', values: 100x6 }
      - { series: 'leveret_connections_limit{instance="bad"}', values: 100x6 }
    alert_rule_test:
      - alertname: LeveretConnectionsNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: 'bad is at 90% of its limit on connections.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_connections_refused_total{instance="good"}', values: 7 7 0 }
      - { series: 'leveret_connections_refused_total{instance="bad"}', values: 7 7 8 }
    alert_rule_test:
      - alertname: LeveretConnectionsRefused
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad }
            exp_annotations: { summary: 'bad has turned connections away.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_queues{instance="good"}', values: 80x6 }
      - { series: 'leveret_queues{instance="bad"}', values: 90x6 }
      - { series: 'leveret_queues_limit{instance="good"}', values: 100x6 }
      - { series: 'leveret_queues_limit{instance="bad"}', values: 100x6 }
    alert_rule_test:
      - alertname: LeveretQueuesNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: 'bad is at 90% of its limit on queues.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_queue_oldest_age_seconds{instance="good", vhost="/", queue="mail"}', values: 1000+60x6 }
      - { series: 'leveret_queue_oldest_age_seconds{instance="bad", vhost="/", queue="mail"}', values: 1000 1060 1120 stale 1240 1300 1360 }
      - { series: 'leveret_queue_paused{instance="good", vhost="/", queue="mail"}', values: 1x6 }
      - { series: 'leveret_queue_paused{instance="bad", vhost="/", queue="mail"}', values: 0x6 }
    alert_rule_test:
      - alertname: LeveretJobsWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, vhost: /, queue: mail }
            exp_annotations: { summary: 'A job has waited over 15 minutes in mail of /.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_queue_jobs{instance="good", vhost="/", queue="mail", state="dead"}', values: 5 5 4 }
      - { series: 'leveret_queue_jobs{instance="bad", vhost="/", queue="mail", state="dead"}', values: 5 5 6 }
    alert_rule_test:
      - alertname: LeveretDeadJobs
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, vhost: /, queue: mail, state: dead }
            exp_annotations: { summary: 'mail of / has new dead jobs.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_queue_discarded_total{instance="good", vhost="/", queue="mail", reason="dead_lettered"}', values: 0 9 }
      - { series: 'leveret_queue_discarded_total{instance="bad", vhost="/", queue="mail", reason="expired"}', values: 0 9 }
    alert_rule_test:
      - alertname: LeveretMessagesDropped
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, vhost: /, queue: mail, reason: expired }
            exp_annotations: { summary: 'mail of / has dropped expired messages.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_queue_discarded_total{instance="good", vhost="/", queue="mail", reason="refused"}', values: 3 3 }
      - { series: 'leveret_queue_discarded_total{instance="bad", vhost="/", queue="mail", reason="refused"}', values: 3 4 }
    alert_rule_test:
      - alertname: LeveretQueueFull
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, vhost: /, queue: mail, reason: refused }
            exp_annotations: { summary: 'mail of / is full, and has refused messages.' }

  - interval: 1m
    input_series:
      - { series: 'leveret_exchange_unroutable_total{instance="good", vhost="/", exchange="events"}', values: 3 3 }
      - { series: 'leveret_exchange_unroutable_total{instance="bad", vhost="/", exchange="events"}', values: 3 4 }
    alert_rule_test:
      - alertname: LeveretUnroutable
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, vhost: /, exchange: events }
            exp_annotations: { summary: 'No queue took some messages from the exchange "events" of /.' }
