# Values for the NATS project's own chart, installed as the release "nats". They
# need the Secret "nats-barge"; see docs/deployment.md.
config:
  cluster:
    enabled: true
    replicas: 3
    merge:
      # A cluster node has access to every account.
      authorization: {user: route, password: << $ROUTE_PASSWORD >>}
      routes: << $ROUTES >>
  jetstream:
    enabled: true
    fileStore:
      pvc: {size: 50Gi}
    memoryStore: {enabled: true, maxSize: 1Gi} # holds the rows that are queued for executors
    merge:
      sync_interval: always
  merge:
    $include: ../nats-accounts/barge-accounts.conf
    # By default an unresponsive client receives its share of requests for six minutes.
    ping_interval: 5s
    ping_max: 2

container:
  image: {tag: 2.15.3-alpine}
  resources:
    requests: {cpu: 500m, memory: 4Gi}
    limits: {memory: 4Gi}
  env:
    GOMEMLIMIT: 3GiB
    CLUSTER_SECRET:
      valueFrom:
        secretKeyRef: {name: nats-barge, key: route-password}
    # The server parses these two as configuration, hence the inner quotes.
    ROUTE_PASSWORD: '"$(CLUSTER_SECRET)"'
    ROUTES: >-
      ["nats://route:$(CLUSTER_SECRET)@nats-0.nats-headless:6222",
      "nats://route:$(CLUSTER_SECRET)@nats-1.nats-headless:6222",
      "nats://route:$(CLUSTER_SECRET)@nats-2.nats-headless:6222"]
  patch:
    - op: add
      path: /volumeMounts/-
      value: {name: accounts, mountPath: /etc/nats-accounts, readOnly: true}

podTemplate:
  topologySpreadConstraints:
    kubernetes.io/hostname: {maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
  patch:
    - op: add
      path: /spec/volumes/-
      value:
        name: accounts
        secret:
          secretName: nats-barge
          items: [{key: barge-accounts.conf, path: barge-accounts.conf}]

natsBox: {enabled: false}
