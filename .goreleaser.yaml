version: 2
project_name: barge

builds:
  - main: ./cmd/barge
    env: [CGO_ENABLED=0, GOWORK=off]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # Go itself stamps the tag, which `barge version` prints.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    # deploy/.env holds secrets, and the Dockerfile and the Compose file need a checkout.
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - examples/*
      - deploy/barge.yaml
      - deploy/helm
      - deploy/keda
      - deploy/nats/cluster.conf
      - deploy/nats/helm-values.yaml
      - deploy/nats/server.conf
      - deploy/observability
      - deploy/systemd

checksum:
  name_template: checksums.txt

release:
  draft: true
