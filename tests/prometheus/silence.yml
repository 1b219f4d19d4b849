# GpulatSilent takes a minute to fire, so it is tested on made-up series.
rule_files: [../../assets/alerts.yml]
evaluation_interval: 10s
tests:
  - interval: 10s
    input_series:
      - {series: 'gpulat_last_sample_timestamp_seconds{instance="a", program="live", cycle="30 Hz"}', values: 0+10x20}
      - {series: 'gpulat_last_sample_timestamp_seconds{instance="a", program="silent", cycle="30 Hz"}', values: 0x20}
      - {series: 'gpulat_last_sample_timestamp_seconds{instance="a", program="ended", cycle="30 Hz"}', values: 0x20}
      - {series: 'gpulat_running{instance="a", program="live", cycle="30 Hz"}', values: 1x20}
      - {series: 'gpulat_running{instance="a", program="silent", cycle="30 Hz"}', values: 1x20}
      - {series: 'gpulat_running{instance="a", program="ended", cycle="30 Hz"}', values: 0x20}
      - {series: 'gpulat_loops{instance="a"}', values: 2x20}
      - {series: 'gpulat_loops{instance="never"}', values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30s, exp_samples: []}
      - expr: count by (instance, program) (ALERTS{alertname="GpulatSilent", alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{instance="a", program="silent"}', value: 1}
          - {labels: '{instance="never"}', value: 1}
