rule_files: [../../docs/alerts.yaml]
tests:
  - name: two monitors that see one stopped queue raise one alert, after a minute
    interval: 1m
    input_series:
      - {series: 'tpmon_queue_stopped{queue="PAY1", instance="a"}', values: 0 1 1 1}
      - {series: 'tpmon_queue_stopped{queue="PAY1", instance="b"}', values: 0 1 1 1}
      - {series: 'tpmon_queue_stopped{queue="PAY2", instance="a"}', values: 0 0 0 0}
    alert_rule_test:
      - {alertname: TpmonQueueStopped, eval_time: 1m, exp_alerts: []}
      - alertname: TpmonQueueStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {queue: PAY1, severity: page}
            exp_annotations: {summary: PAY1 is stopped. eedbqls -q PAY1 gives the cause and the remedy.}
  - name: a held key raises an alert
    interval: 1m
    input_series:
      - {series: 'tpmon_queue_held_keys{queue="PAY1", instance="a"}', values: 0 1 2 2}
      - {series: 'tpmon_queue_held_keys{queue="PAY2", instance="a"}', values: 0 0 0 0}
    alert_rule_test:
      - alertname: TpmonKeysHeld
        eval_time: 3m
        exp_alerts:
          - exp_labels: {queue: PAY1, severity: ticket}
            exp_annotations: {summary: PAY1 has held keys. tpmon key list -q PAY1 gives each cause and the remedy.}
  - name: a channel that moves between bad states keeps its alert
    interval: 1m
    input_series:
      - {series: 'tpmon_channel_state{channel="TO.HQ", type="SDR", state="RETRYING"}', values: 1 1 1 stale}
      - {series: 'tpmon_channel_state{channel="TO.HQ", type="SDR", state="STOPPED"}', values: _ _ _ 1 1 1 1}
    alert_rule_test:
      - alertname: TpmonChannelNotSending
        eval_time: 6m
        exp_alerts:
          - exp_labels: {channel: TO.HQ, type: SDR, severity: page}
            exp_annotations: {summary: Channel TO.HQ is not sending. DISPLAY CHSTATUS gives the reason.}
