# Writes each node's health every minute, into the folder of node_exporter's textfile collector; prometheus/alerts.yaml
# has the alerts. Set the image and the hostPath. A hostPath needs a namespace of the "privileged" Pod Security level.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: gpupath }
    spec:
      selector:
        matchLabels: &on-gpu-nodes { app.kubernetes.io/name: gpupath, app.kubernetes.io/component: gpu-nodes }
      template:
        metadata: { labels: *on-gpu-nodes }
        spec:
          nodeSelector: { nvidia.com/gpu.present: "true" }
          runtimeClassName: nvidia # leave it out where NVIDIA's runtime is the default
          automountServiceAccountToken: false
          tolerations: [{ operator: Exists }]
          containers: &containers
            - name: health
              image: gpupath:0.2.2
              # This pod's own limits and devices say nothing of a job's, so the findings on those are left out.
              command:
                - bash
                - -c
                - |
                  trap exit TERM
                  while true; do
                    /usr/share/gpupath/integrations/prometheus/write-metrics /metrics \
                      --ignore shm-too-small,memlock-too-low,rdma-unavailable
                    sleep 60 & wait
                  done
              env:
                # It sees every GPU, and takes none from the jobs.
                - { name: NVIDIA_VISIBLE_DEVICES, value: all }
                - { name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility" }
              resources:
                requests: { cpu: 10m, memory: 64Mi }
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL], add: [DAC_OVERRIDE] } # the folder may be node_exporter's own
              volumeMounts: [{ name: metrics, mountPath: /metrics }]
          volumes: &volumes
            - name: metrics
              hostPath: { path: /var/lib/prometheus/node-exporter, type: DirectoryOrCreate }

  # The other nodes say that they have no GPU, or that they have one that Kubernetes does not know of.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: gpupath-other-nodes }
    spec:
      selector:
        matchLabels: &on-other-nodes { app.kubernetes.io/name: gpupath, app.kubernetes.io/component: other-nodes }
      template:
        metadata: { labels: *on-other-nodes }
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - { key: nvidia.com/gpu.present, operator: NotIn, values: ["true"] }
                      - { key: kubernetes.io/os, operator: In, values: [linux] }
          automountServiceAccountToken: false
          tolerations: [{ operator: Exists }]
          containers: *containers
          volumes: *volumes
