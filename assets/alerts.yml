# Example alert rules for gpulat's metrics. Set the limits and the times to suit your loop.
groups:
  - name: gpulat
    rules:
      # A metrics file outlives gpulat, so its findings count only while samples still come.
      - record: gpulat:finding:current
        expr: >
          max without (confidence) (gpulat_finding{confidence!="possible"})
          and ignoring (cause) gpulat_running == 1
          and ignoring (cause) time() - gpulat_last_sample_timestamp_seconds < 60

      # It is for one loop alone, and ends when that loop goes on or its process ends.
      - alert: GpuLoopStopped
        expr: gpulat_loop_stopped == 1
        labels:
          severity: critical
        annotations:
          summary: The loop "{{ $labels.cycle }}" of {{ $labels.program }} on {{ $labels.instance }} has stopped
          description: "`gpulat attach` on that machine says where its thread is, and so does the latest incident."

      - alert: GpuCallsFail
        expr: increase(gpulat_failed_cycles_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: The driver refuses the work of {{ $labels.program }} on {{ $labels.instance }}

      - alert: GpuRival
        expr: gpulat:finding:current{cause="gpu-contention"}
        labels:
          severity: warning
        annotations:
          summary: Another process holds up GPU work on {{ $labels.instance }}
          description: "`gpulat attach` on that machine names it, and so does the latest incident."

      - alert: GpuLatencyFinding
        expr: gpulat:finding:current{cause!~"gpu-contention|cold-start|loop-stopped|failed-calls"}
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

      # Each program is judged by itself, so that a live one does not hide a silent one.
      - alert: GpulatSilent
        expr: >
          time() - max without (cycle, device) (gpulat_last_sample_timestamp_seconds and gpulat_running == 1) > 60
          or max_over_time(gpulat_loops[1m]) == 0 and gpulat_loops offset 1m
        labels:
          severity: critical
        annotations:
          summary: Nothing has been measured of {{ or $labels.program "the GPU" }} on {{ $labels.instance }} for a minute
          description: The program has ended, hangs or never began, or gpulat was killed. Alert on `up` as well.

      - alert: GpulatDropsSamples
        expr: increase(gpulat_dropped_samples_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: gpulat gets too little CPU time on {{ $labels.instance }}, so its counts are too low
