package fleet

import (
	"fmt"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestRowsWaitOutsideActiveHours(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	gpu := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Until: release})})
	spare := fake.Start(t, fake.Options{})
	formatConfig := func(activeHours string) string {
		return fmt.Sprintf(`
upstreams:
  gpu: {base_url: %q, active_hours: %q, max_concurrency: 1, max_attempts: 1, max_hold: 1ms}
  spare: {base_url: %q}
models: [{name: m, upstream: gpu, fallback: spare}, {name: spare, upstream: spare}]
admin_keys: [{name: admin, key: %s}]`, gpu.URL, activeHours, spare.URL, adminKey)
	}
	server := harness.Serve(t, harness.Options{Config: formatConfig("00:00-24:00")})
	ids := harness.IDs("row", 20)
	id := server.Submit(harness.Lines(harness.Model, ids...)).ID
	awaitCall(t, gpu)

	laterHours, startsAt := formatLaterHours()
	server.Reload(formatConfig(laterHours))
	awaitPool(t, server, "state", `"inactive_hours"`)
	close(release)
	server.AwaitCompleted(id, 1)
	awaitBacklog(t, "gpu", "inactive_hours", len(ids)-1, server)

	server.Restart()
	waiting := server.AwaitWaiting(id, "inactive_hours")
	harness.AssertEqual(t, "next_attempt_at", waiting.Get("waiting.next_attempt_at").Int(), startsAt.Unix())
	harness.AssertContains(t, "waiting.message", waiting.Waiting.Message, startsAt.Format("15:04")+" Asia/Tokyo")
	harness.AssertEqual(t, "running rows", server.Metrics().Sum("barge_backlog_rows", `status="running"`), 0)
	harness.AssertEqual(t, "calls outside active_hours", gpu.Stats().Calls, 1)

	server.Reload(formatConfig("00:00-24:00"))
	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "calls to the fallback", spare.Stats().Calls, 0)
}
