# Example alert rules for gpulat's metrics. Set the limits and the times to suit your loop.
groups:
  - name: gpulat
    rules:
      - alert: GpuRival
        expr: max without (confidence) (gpulat_finding{cause="gpu-contention", confidence!="possible"})
        labels:
          severity: warning
        annotations:
          summary: Another process holds up GPU work on {{ $labels.instance }}
          description: "`gpulat attach` on that machine names it, and so does the latest incident."

      - alert: GpuLatencyFinding
        expr: max without (confidence) (gpulat_finding{cause!~"gpu-contention|cold-start", confidence!="possible"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: gpulat finds {{ $labels.cause }} on {{ $labels.instance }}

      - alert: GpuDeadlineMissed
        expr: increase(gpulat_deadline_misses_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: A loop on {{ $labels.instance }} has missed its deadline in the last 5 minutes

      - alert: GpuLaunchesLate
        expr: histogram_quantile(0.99, rate(gpulat_latency_seconds_bucket{metric="launch"}[5m])) > 0.001
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: One launch in a hundred starts more than 1 ms late on {{ $labels.instance }}

      - alert: GpulatSilent
        expr: time() - max by (instance, job) (gpulat_last_sample_timestamp_seconds) > 60
        labels:
          severity: critical
        annotations:
          summary: Nothing has been measured on {{ $labels.instance }} for a minute
          description: The program has ended or hangs, or the GPU does. Alert on `up` as well.

      - alert: GpulatDropsSamples
        expr: increase(gpulat_dropped_samples_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: gpulat gets too little CPU time on {{ $labels.instance }}, so its counts are too low
