//go:build unix

package cluster

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/barge/barge/e2e/harness"
)

// startLimitedNATS starts a server with the given settings, on which clients are in an account with accountSettings.
func startLimitedNATS(t *testing.T, settings, accountSettings string) *server.Server {
	const format = "%s\nno_auth_user: a\naccounts {A {users: [{user: a, password: a}], jetstream: enabled\n%s}}"
	return harness.StartNATS(t, func(o *server.Options) {
		harness.RequireNoError(t, o.ProcessConfigString(fmt.Sprintf(format, settings, accountSettings)))
	})
}

func TestLowServerLimitsAreRespected(t *testing.T) {
	t.Parallel()
	const limits = "jetstream {limits {max_request_batch: 2, duplicate_window: 30s, max_ack_pending: 5}}"
	url := startLimitedNATS(t, limits, "").ClientURL()
	barge := harness.Serve(t, harness.Options{Args: []string{"--nats", url}})
	barge.RunBatch("echo", harness.IDs("row", 50)...)
	js := harness.JetStream(t, url)
	harness.WaitUntil(t, "the consumer of durable submits", func() bool {
		return harness.Must(js.Stream(t.Context(), "BARGE_SUBMITS_default"))(t).CachedInfo().State.Consumers == 1
	})
}

func TestUnworkableLimitIsReported(t *testing.T) {
	t.Parallel()
	for reason, accountSettings := range map[string]string{
		"max_streams":           "jetstream {max_streams: 3}",
		"max_file":              "jetstream {max_file: 10MB}",
		"max_payload":           "limits {max_payload: 65536}",
		"max_subscriptions":     "limits {max_subscriptions: 8}",
		"Permissions Violation": `default_permissions {publish {deny: "$JS.>"}}`,
	} {
		url := startLimitedNATS(t, "", accountSettings).ClientURL()
		requireFailure(t, reason, harness.ServeCommand(t, harness.Options{Args: []string{"--nats", url}}))
	}
}
