# The configuration of Compose and of the systemd unit; see docs/configuration.md.
# Unchanged, it serves the model echo, and whatever OPENAI_BASE_URL,
# OPENAI_API_KEY and ANTHROPIC_API_KEY name. Keep secrets in the environment.

# upstreams:
#   gpu:
#     base_url: http://gpu.example.com:8000/v1
#     api_key: ${GPU_KEY}

execution:
  # Equal to the maximum upstream timeout, so that a restart repeats no call.
  # Keep Compose's stop_grace_period or systemd's TimeoutStopSec 30 s above it.
  shutdown_grace: 10m
