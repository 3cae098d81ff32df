package panel_test

import (
	"fmt"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// harness.Key belongs to the workspace "default".
const otherKey, adminKey = "other-key-0123456789", "admin-key-0123456789"

type fixture struct {
	*harness.Server
	upstream *fake.Upstream
}

// startFixture starts a server on which the model m costs one dollar per token.
func startFixture(t *testing.T, script fake.Script) fixture {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: script})
	return fixture{harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
upstreams:
  gpu: {base_url: %q, max_concurrency: 8, max_attempts: 1}
models:
  - {name: m, upstream: gpu, fallback: spare, price: {input: 1000000, output: 1000000}}
  - {name: spare, upstream: gpu, price: {input: 0, output: 0}}
workspaces:
  default: {max_priority: 10}
  other: {budget_usd: 10, keys: [{name: other, key: %s}]}
admin_keys: [{name: oncall, key: %s}]
webhooks: {allow_networks: [127.0.0.0/8]}
`, upstream.URL, otherKey, adminKey)}), upstream}
}

func (w fixture) openSignedInTab(t *testing.T) *tab { return openTab(t, w.URL).signIn(harness.Key) }

func withName(name string, batch harness.NewBatch) harness.NewBatch {
	batch.Metadata = map[string]string{"name": name}
	return batch
}
