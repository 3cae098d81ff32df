# Required: an image built from deploy/Dockerfile.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the name of a Secret, whose entries become the environment. It holds
# every ${NAME} of `config`, BARGE_API_KEY unless `config` lists keys, and
# BARGE_NATS_PASSWORD unless it names a credentials file.
envSecret: ""

# A Secret to mount at /etc/barge-secrets, for certificates and NATS credentials.
fileSecret: ""

# Required: the comma-separated URLs of NATS.
natsURL: ""

# Barge's configuration file; see docs/configuration.md. Unless it is set here,
# execution.shutdown_grace is the maximum upstream timeout, and at least 10m.
config:
  nats:
    replicas: 3

# More variables, such as OTEL_EXPORTER_OTLP_ENDPOINT. Quote a number of over 15 digits.
env: {}

# More flags of `barge serve`, such as --pprof-listen=127.0.0.1:6060.
extraArgs: []

# The second replica of the scheduler and of the notifier is a standby. The storage
# is for the data directory, which grows with the batches that are running.
services:
  gateway:
    replicas: 2
    resources:
      requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 2Gi}
      limits: {memory: 1Gi}
  ingest:
    replicas: 2
    resources:
      requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 10Gi}
      limits: {memory: 2Gi}
  scheduler:
    replicas: 2
    resources:
      requests: {cpu: 50m, memory: 128Mi, ephemeral-storage: 2Gi}
      limits: {memory: 1Gi}
  executor:
    replicas: 2
    # Executors divide an upstream's limits, so more of them help only when they
    # are CPU-bound.
    autoscaling:
      enabled: false
      maxReplicas: 8
      cpuUtilization: 70
    resources:
      requests: {cpu: 500m, memory: 512Mi, ephemeral-storage: 2Gi}
      limits: {memory: 2Gi}
  notifier:
    replicas: 2
    resources:
      requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 10Gi}
      limits: {memory: 2Gi}

# The volume of each pod's data directory, which no two pods may share. Default: emptyDir.
dataVolume: {}

# The gateway's Service.
service:
  type: ClusterIP
  port: 8080

# How Prometheus finds /metrics on every pod.
metrics:
  # The prometheus.io/* pod annotations. They are omitted while podMonitor is enabled.
  annotations: true
  # A PodMonitor, which needs the Prometheus Operator.
  podMonitor:
    enabled: false
    labels: {} # those that the operator selects by, such as release: kube-prometheus-stack
    tlsConfig: {} # if config.tls is set

podAnnotations: {}
nodeSelector: {}
tolerations: []
