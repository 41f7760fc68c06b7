# Alerts on the metrics of write-metrics, as node_exporter serves them. A node is a target: its job and instance.
groups:
  - name: gpupath
    rules:
      - alert: GpupathFault
        expr: count by (job, instance, id) (gpupath_finding{severity="fault"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has the fault {{ $labels.id }}"
          description: "Run gpupath health there. gpupath findings {{ $labels.id }} gives the meaning and the fix."

      - alert: GpupathWarning
        expr: count by (job, instance, id) (gpupath_finding{severity="warn"})
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} has the warning {{ $labels.id }}"
          description: "gpupath findings {{ $labels.id }} gives the meaning. If it is meant, add --ignore {{ $labels.id }}."

      - alert: GpupathNotChecked
        expr: |
          gpupath_export_gpus > 0
            unless on (job, instance) gpupath_verdict{command="health", verdict!="unknown"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} should have GPUs, and has no verdict"
          description: "The driver hangs, or gpupath cannot run. Run gpupath health there."

      # Without GPUPATH_GPUS, a node that has lost cards from its bus expects fewer, or none.
      - alert: GpupathGpusGone
        expr: gpupath_export_gpus < max_over_time(gpupath_export_gpus[7d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has fewer GPUs than it had"
          description: "Look for NVRM and Xid lines in dmesg there, and for the cards in lspci."

      # A time in the future would keep old metrics fresh.
      - alert: GpupathStale
        expr: abs(time() - gpupath_export_timestamp_seconds) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The verdict of {{ $labels.instance }} is out of date"
          description: "write-metrics has stopped there, or the node's clock is wrong."

      # Every target of a job is expected once one of them has had the metrics.
      - alert: GpupathSilent
        expr: |
          (up and on (job) count by (job) (last_over_time(gpupath_export_gpus[1d])))
            unless on (job, instance) gpupath_export_gpus
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} sends no metrics of gpupath"
          description: "The node is down, write-metrics or its pod never ran there, or node_exporter reads another folder."

      - alert: GpupathAbsent
        expr: absent(gpupath_export_gpus)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: No node sends metrics of gpupath
          description: "Run write-metrics on the nodes, into the folder of node_exporter's --collector.textfile.directory."
