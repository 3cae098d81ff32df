# helm install barge deploy/helm/barge --values deploy/helm/example-values.yaml
image: {repository: barge, tag: local}
envSecret: barge
natsURL: nats://nats:4222

config:
  upstreams:
    gpu:
      base_url: http://vllm:8000/v1
      api_key: ${GPU_KEY}
      timeout: 20m

services:
  executor:
    autoscaling: {enabled: true}
