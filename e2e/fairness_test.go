package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// startSlowUpstream runs Barge with max_concurrency 4 and calls of 20 ms, so that a large batch is still running
// when a second one is created.
func startSlowUpstream(t *testing.T) (*fake.Upstream, *harness.Server) {
	return startWithConfig(t, fake.Always(fake.Reply{Delay: 20 * time.Millisecond}), "max_concurrency: 4")
}

func createBatch(client *harness.Client, prefix string, count, priority int) (id string, ids []string) {
	ids = harness.IDs(prefix, count)
	body := harness.Inline(harness.Model, ids...)
	body.Priority = priority
	return client.Create(body).ID, ids
}

// countInterleavedCalls counts the calls for other rows between calls number from and to (1-based) of the rows
// with prefix.
func countInterleavedCalls(upstream *fake.Upstream, prefix string, from, to int) (otherCount int) {
	own := 0
	for _, call := range upstream.Log() {
		if strings.HasPrefix(call.Row, prefix+"-") {
			own++
		} else if own >= from && own < to {
			otherCount++
		}
	}
	return otherCount
}

func TestLargeBatchDoesNotStarveSmallBatch(t *testing.T) {
	t.Parallel()
	upstream, server := startSlowUpstream(t)
	createBatch(server.Client, "big", 3000, 0)
	awaitCalls(t, upstream, 50)
	small, ids := createBatch(server.Client, "small", 10, 0)
	before := upstream.Stats().Calls
	server.CheckSucceeded(small, ids)
	for _, call := range upstream.Log() {
		if strings.HasPrefix(call.Row, "small") {
			harness.AssertAtMost(t, "calls before "+call.Row, call.Number-before, 300)
		}
	}
}

func TestHigherPriorityPreemptsRunningBatch(t *testing.T) {
	t.Parallel()
	upstream, server := startSlowUpstream(t)
	low, _ := createBatch(server.Client, "low", 3000, 0)
	awaitCalls(t, upstream, 50)
	high, ids := createBatch(server.Client, "high", 300, 5)
	server.CheckSucceeded(high, ids)
	// Rows of the other batch that were already buffered may still run.
	harness.AssertAtMost(
		t,
		"calls for the lower priority meanwhile",
		countInterleavedCalls(upstream, "high", 100, 290),
		10,
	)
	server.AwaitCompleted(low, server.Batch(low).Counts.Completed+20)
}

func TestEqualPriorityBatchesRunRoundRobin(t *testing.T) {
	t.Parallel()
	upstream, server := startSlowUpstream(t)
	createBatch(server.Client, "first", 3000, 0)
	awaitCalls(t, upstream, 50)
	second, ids := createBatch(server.Client, "second", 200, 0)
	server.CheckSucceeded(second, ids)
	if otherCount := countInterleavedCalls(upstream, "second", 1, 200); otherCount < 100 || otherCount > 400 {
		t.Errorf("the first batch got %d calls during 200 of the second, expected 100 to 400", otherCount)
	}
}

func TestPriorityChangesWhileRunning(t *testing.T) {
	t.Parallel()
	upstream, server := startSlowUpstream(t)
	createBatch(server.Client, "big", 5000, 0)
	awaitCalls(t, upstream, 20)
	late, ids := createBatch(server.Client, "late", 200, -5)
	server.AwaitWaiting(late, "queued")
	harness.AssertEqual(t, "rows done at the lower priority", server.Batch(late).Counts.Completed, 0)

	assertRejected(
		t,
		server.Do(http.MethodPatch, "/v1/batches/"+late, `{"priority":101}`),
		http.StatusBadRequest,
		"priority",
	)
	harness.AssertEqual(t, "priority", server.Patch(late, `{"priority":5}`).Priority, 5)
	server.CheckSucceeded(late, ids)
	harness.AssertAtMost(t, "calls for the other batch meanwhile", countInterleavedCalls(upstream, "late", 100, 190), 10)
}

func TestPriorityOrdersTheBatchesAfterACrash(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, fake.Always(hangingReply), "max_concurrency: 1")
	batches := map[string][]string{}
	for _, priority := range []int{0, -3, 9, 2} {
		id, ids := createBatch(server.Client, fmt.Sprint("p", priority), 5, priority)
		batches[id] = ids
	}
	awaitCalls(t, upstream, 1)
	server.Kill()
	upstream.SetScript(nil)
	server.Restart()
	for id, ids := range batches {
		server.CheckSucceeded(id, ids)
	}
	var order []string
	for _, call := range upstream.Log()[1:] {
		if batch := call.Row[:len(call.Row)-2]; len(order) == 0 || order[len(order)-1] != batch {
			order = append(order, batch)
		}
	}
	harness.AssertEqualSlices(t, "order", order, []string{"p9", "p2", "p0", "p-3"})
}
