# Checks one node. `accept` fills in the ${WORDS}, makes a Job for each node, and reads the reports from the pods' logs.
apiVersion: batch/v1
kind: Job
metadata:
  name: "${JOB}"
  labels: { app.kubernetes.io/name: gpupath-accept, app.kubernetes.io/instance: "${RUN}" }
spec:
  backoffLimit: 0
  activeDeadlineSeconds: ${WAIT}
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: { app.kubernetes.io/name: gpupath-accept }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      runtimeClassName: ${RUNTIME_CLASS}
      # Unlike nodeName, this lets the pod wait until the node's GPUs are free.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields: [{ key: metadata.name, operator: In, values: ["${NODE}"] }]
      # A node that awaits acceptance is often tainted or cordoned.
      tolerations: [{ operator: Exists }]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: check
          image: "${IMAGE}"
          command: [/usr/share/gpupath/integrations/kubernetes/check-node]
          args: [${OPTIONS}]
          env:
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: GPUPATH_GPUS, value: "${EXPECTED}" }
            - { name: GPUPATH_SECONDS, value: "${DEADLINE}" }
            - { name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility" }
          resources:
            # As many as the node offers, so that one that has lost a GPU still gets its pod.
            limits: { nvidia.com/gpu: "${OFFERED}" }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: shm, mountPath: /dev/shm }]
      volumes: [{ name: shm, emptyDir: { medium: Memory } }]
