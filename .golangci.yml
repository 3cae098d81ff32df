version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forcetypeassert
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    lll:
      line-length: 120
      tab-width: 1
    misspell:
      ignore-rules: [cancelled, cancelling] # OpenAI's statuses
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # Services meet only on NATS. The compiler guards their internal packages.
        api-gateway:
          files: ["${base-path}/api-gateway/**"]
          deny:
            - pkg: github.com/barge/barge/ingest
            - pkg: github.com/barge/barge/scheduler
            - pkg: github.com/barge/barge/executor
            - pkg: github.com/barge/barge/notifier
        ingest:
          files: ["${base-path}/ingest/**"]
          deny:
            - pkg: github.com/barge/barge/api-gateway
            - pkg: github.com/barge/barge/scheduler
            - pkg: github.com/barge/barge/executor
            - pkg: github.com/barge/barge/notifier
        scheduler:
          files: ["${base-path}/scheduler/**"]
          deny:
            - pkg: github.com/barge/barge/api-gateway
            - pkg: github.com/barge/barge/ingest
            - pkg: github.com/barge/barge/executor
            - pkg: github.com/barge/barge/notifier
        executor:
          files: ["${base-path}/executor/**"]
          deny:
            - pkg: github.com/barge/barge/api-gateway
            - pkg: github.com/barge/barge/ingest
            - pkg: github.com/barge/barge/scheduler
            - pkg: github.com/barge/barge/notifier
        notifier:
          files: ["${base-path}/notifier/**"]
          deny:
            - pkg: github.com/barge/barge/api-gateway
            - pkg: github.com/barge/barge/ingest
            - pkg: github.com/barge/barge/scheduler
            - pkg: github.com/barge/barge/executor
        batch:
          files: ["${base-path}/shared/batch/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        shared:
          files: ["${base-path}/shared/**"]
          deny:
            - pkg: github.com/barge/barge/api-gateway
            - pkg: github.com/barge/barge/ingest
            - pkg: github.com/barge/barge/scheduler
            - pkg: github.com/barge/barge/executor
            - pkg: github.com/barge/barge/notifier
  exclusions:
    presets:
      - std-error-handling # Close and prints to a terminal

formatters:
  enable:
    - gofmt
    - golines
  settings:
    golines:
      max-len: 120
      tab-len: 1
      reformat-tags: false
