# Gates several running servers each night, one pod a server. Needs Kubernetes 1.29 or later.
# The volume "speceval" holds the static binary as bin/speceval, and each baseline as baselines/NAME.json.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: speceval-gate
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid # two gates on one server would spoil each other's counters
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 2 # the number of lines in TARGETS
      parallelism: 2
      backoffLimitPerIndex: 0 # a verdict is not retried, and does not stop the other pods
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: gate
              image: alpine:3.22
              workingDir: /data
              env:
                # NAME and URL. A URL must reach one replica that has no other clients.
                - name: TARGETS
                  value: |
                    eagle-step-1000 http://vllm-eagle-1000:8000
                    eagle-step-2000 http://vllm-eagle-2000:8000
                - name: PUSHGATEWAY
                  value: http://pushgateway:9091
                - name: SPECEVAL_API_KEY
                  valueFrom:
                    secretKeyRef: {name: speceval, key: api-key, optional: true}
              command:
                - /bin/sh
                - -euc
                - |
                  set -f -- $TARGETS
                  shift $((2 * JOB_COMPLETION_INDEX))
                  name=$1 url=$2
                  mkdir -p "results/$name"
                  exec bin/speceval gate --baseline "baselines/$name.json" --target "$url" --wait 10m \
                    --out "results/$name/$(date +%F-%H%M).json" \
                    --label schedule=nightly --label "checkpoint=$name" --pushgateway "$PUSHGATEWAY"
              resources:
                requests: {cpu: "1", memory: 128Mi} # no CPU limit: throttling would land in the timings
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: speceval} # ReadWriteMany, if pods run on several nodes
