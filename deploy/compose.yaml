# NATS, the five services and a trace viewer on one machine; see docs/deployment.md.
name: barge

x-container: &container
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [{path: .env, required: false}]

x-secrets: &secrets
  BARGE_API_KEY: ${BARGE_API_KEY:?put a key of your own in deploy/.env}
  BARGE_NATS_PASSWORD: ${BARGE_NATS_PASSWORD:?put a password of your own in deploy/.env}

x-service: &service
  <<: *container
  build: {context: .., dockerfile: deploy/Dockerfile, target: barge}
  entrypoint: [barge, serve, --config=/etc/barge/barge.yaml, "--listen=:8080", "--nats=nats://nats:4222"]
  environment:
    <<: *secrets
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
  volumes:
    - ./barge.yaml:/etc/barge/barge.yaml:ro
    - /data # one for each replica; all of it can be rebuilt from NATS
  extra_hosts: ["host.docker.internal:host-gateway"]
  depends_on: [nats] # so that NATS stops last, once the results of the calls in flight are stored
  stop_grace_period: 10m30s

services:
  gateway:
    <<: *service
    command: [--services=gateway]
    ports: ["127.0.0.1:8080:8080"]
  ingest:
    <<: *service
    command: [--services=ingest]
  scheduler:
    <<: *service
    command: [--services=scheduler]
  executor:
    <<: *service
    command: [--services=executor]
  notifier:
    <<: *service
    command: [--services=notifier]

  nats:
    <<: *container
    build: {context: .., dockerfile: deploy/Dockerfile, target: nats}
    environment: *secrets
    volumes:
      - ./barge.yaml:/etc/barge/barge.yaml:ro
      - nats:/data
    ports: ["127.0.0.1:4222:4222"]
    stop_grace_period: 1m

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    restart: unless-stopped
    mem_limit: 1g # it keeps traces in memory
    ports: ["127.0.0.1:16686:16686"]

volumes:
  nats:
