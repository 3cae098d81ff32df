package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var seed = flag.Uint64("seed", 1, "seed for the times at which the crash tests kill the server")

const crashConcurrency = 16

// crashFixture is a server that a test kills, with the state for checking invariants across the kills.
type crashFixture struct {
	*harness.Server
	t         *testing.T
	upstream  *fake.Upstream
	random    *rand.Rand
	killCount int
	// storedAt maps a row to the time of the first kill before which its result was stored.
	storedAt map[string]time.Time
}

func newCrashFixture(t *testing.T) *crashFixture {
	t.Parallel()
	t.Logf("-seed %d", *seed)
	// With this ack_wait, a restart that waited for redelivery would time the test out.
	upstream, server := startWithConfig(
		t,
		nil,
		fmt.Sprint("max_concurrency: ", crashConcurrency),
		"execution: {ack_wait: 10m, cancel_grace: 200ms}",
	)
	return &crashFixture{
		Server:   server,
		t:        t,
		upstream: upstream,
		random:   rand.New(rand.NewPCG(*seed, 0)),
		storedAt: map[string]time.Time{},
	}
}

// killWithin kills the server after a random delay of less than period.
func (c *crashFixture) killWithin(period time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(period))))
	c.Kill()
}

// restartAndListStored restarts the server while the upstream hangs, and returns the ids of the batch's results,
// which were therefore stored before the crash. The upstream then runs script.
func (c *crashFixture) restartAndListStored(batchID string, script fake.Script) []string {
	c.t.Helper()
	release := make(gate)
	c.upstream.SetScript(func(call fake.Call) fake.Reply {
		reply := script(call)
		reply.Until = release
		return reply
	})
	defer close(release)
	c.killCount++
	killedAt := time.Now()
	c.Restart()
	stored := harness.CustomIDs(c.Results(batchID))
	for _, id := range stored {
		if c.storedAt[id].IsZero() {
			c.storedAt[id] = killedAt
		}
	}
	return stored
}

func (c *crashFixture) checkBatch(batchID, status string, ids []string) harness.Outcome {
	c.t.Helper()
	outcome := c.Check(batchID, status, ids)
	if status == "completed" {
		harness.AssertEqual(c.t, "failed rows", outcome.Counts.Failed, 0)
	}
	repeatedCount := 0
	for _, call := range c.upstream.Log() {
		if !slices.Contains(ids, call.Row) || call.Attempt == 1 {
			continue
		}
		repeatedCount++
		if stored := c.storedAt[call.Row]; !stored.IsZero() && call.ReceivedAt.After(stored) {
			c.t.Errorf("%s was stored, and sent again", call.Row)
		}
	}
	harness.AssertAtMost(c.t, "repeated calls", repeatedCount, 2*crashConcurrency*c.killCount)
	c.killCount = 0
	return outcome
}
