# Scales the Deployment `vllm` between 0 and 8 replicas on the backlog of this upstream:
#
#   upstreams:
#     gpu: {base_url: "http://vllm-headless:8000/v1", discovery: dns}
#
# It needs KEDA, and a Prometheus that scrapes Barge's notifier. Set both thresholds from what one replica achieves.
apiVersion: v1
kind: Service
metadata:
  name: vllm-headless
spec:
  clusterIP: None # one DNS record for each ready pod, so give the pods a readiness probe
  selector:
    app: vllm
  ports:
    - {name: http, port: 8000}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: vllm
spec:
  scaleTargetRef:
    name: vllm
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 10
  # Both delays equal the default timeout, so that calls in flight at a pause or the end of active_hours finish.
  cooldownPeriod: 600
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
  triggers:
    # One replica for the first row, and one more for every 50,000.
    - name: backlog
      type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # max, because two notifiers can both have a recent sample after a failover.
        query: max(barge_backlog_rows{upstream="gpu", status="running"})
        threshold: "50000"
        ignoreNullValues: "false" # while Barge is not scraped, the pool keeps its size
    # Enough replicas, at 10 rows a second each, to finish the backlog by its nearest deadline.
    - name: deadline
      type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: |
          max(barge_backlog_rows{upstream="gpu", status="running"})
          / clamp_min(min(barge_backlog_deadline_timestamp_seconds{upstream="gpu", status="running"}) - time(), 60)
          or vector(0)
        threshold: "10"
