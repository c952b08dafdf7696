# Example alert rules for Prometheus. docs/monitoring.md describes the metrics.
# Every monitor reports the same queues, so `max without (instance)` makes one alert of them.
groups:
  - name: tpmon
    rules:
      - alert: TpmonDown
        expr: up{job="tpmon"} == 0 or tpmon_ready == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is not serving. Its /readyz and its log say why."
      - alert: TpmonQueueStopped
        expr: max without (instance) (tpmon_queue_stopped) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.queue }} is stopped. eedbqls -q {{ $labels.queue }} gives the cause and the remedy."
      - alert: TpmonQueueBlocked
        expr: max without (instance) (tpmon_queue_blocked) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.queue }} is not moving. eedbqls -q {{ $labels.queue }} gives the cause and the remedy."
      - alert: TpmonKeysHeld
        expr: max without (instance) (tpmon_queue_held_keys) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.queue }} has held keys. tpmon key list -q {{ $labels.queue }} gives each cause and the remedy."
      - alert: TpmonQueueInhibited
        expr: max without (instance) (tpmon_queue_inhibited) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.queue }} refuses puts."
      - alert: TpmonQueueNearlyFull
        expr: max without (instance) (tpmon_queue_depth / tpmon_queue_capacity) > 0.8
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.queue }} is {{ $value | humanizePercentage }} full."
      - alert: TpmonOldMessage
        expr: max without (instance) (tpmon_queue_oldest_age_seconds{queue!~"SYSTEM[.].*"}) > 900
        labels: {severity: ticket}
        annotations:
          summary: "A message has waited on {{ $labels.queue }} for {{ $value | humanizeDuration }}."
      - alert: TpmonDeadLetters
        expr: max without (instance) (tpmon_dead_letters) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.queue }} has dead letters. tpmon dead list shows them."
      - alert: TpmonRollbacks
        expr: sum without (instance) (rate(tpmon_rollbacks_total[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Service {{ $labels.service }} keeps rolling back on {{ $labels.queue }}."
      - alert: TpmonWorkerDied
        expr: increase(tpmon_worker_deaths_total[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "A service crashed or overran on {{ $labels.instance }}. See TPM00030-E in its log."
      - alert: TpmonChannelNotSending
        expr: max without (instance, state) (tpmon_channel_state{type=~"SDR|CLUSSDR", state=~"RETRYING|PAUSED|STOPPED"}) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Channel {{ $labels.channel }} is not sending. DISPLAY CHSTATUS gives the reason."
      - alert: TpmonConnectionsRefused
        expr: increase(tpmon_connections_blocked_total[10m]) > 20
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} is refusing many connections. See TPM00042-W in its log."
      - alert: TpmonLongTransaction
        expr: max without (instance) (tpmon_oldest_transaction_seconds) > 1800
        labels: {severity: ticket}
        annotations:
          summary: "A transaction has been open for {{ $value | humanizeDuration }}. tpmon status names what holds back vacuum."
