# A team's server: its own GPU first, and a hosted model when that is down.
# docs/configuration.md describes every field.
upstreams:
  gpu:
    base_url: http://127.0.0.1:8000/v1
    server: vllm
  hosted:
    base_url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}
    requests_per_minute: 500

models: # the first match wins; prices are examples, in USD per million tokens
  - name: small
    upstream: gpu
    upstream_model: Qwen/Qwen3-8B
    fallback: gpt-4o-mini
    price: {input: 0, output: 0}
  - name: gpt-4o-mini
    upstream: hosted
    price: {input: 0.15, cached_input: 0.075, output: 0.60}
  - name: text-embedding-3-small
    upstream: hosted
    price: {input: 0.02}

workspaces:
  support:
    budget_usd: 50
    budget_period: month
    keys:
      - name: labelling
        key: ${LABELLING_KEY}

admin_keys:
  - name: oncall
    key: ${ONCALL_KEY}

retention: 30d
