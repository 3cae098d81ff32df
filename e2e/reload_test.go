package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestReloadAbortsNoCall(t *testing.T) {
	t.Parallel()
	// During each reload, the calls in flight are blocked on one of the gates.
	const stride, concurrency = 20, 4
	gates := []gate{make(gate), make(gate), make(gate), make(gate)}
	last := len(gates) - 1
	old, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		return fake.Reply{Until: gates[min((call.Number-1)/stride, last)]}
	}, fmt.Sprint("max_concurrency: ", concurrency))
	ids, file := generateRows(400)
	id := server.Submit(file).ID
	for round, release := range gates[:last] {
		awaitCalls(t, old, round*stride+1)
		server.Reload(server.Options.Config)
		close(release)
	}
	awaitCalls(t, old, last*stride+1)
	moved := fake.Start(t, fake.Options{})
	server.Reload(formatConfig(moved, ""))
	awaitCalls(t, moved, 1)
	close(gates[last])

	server.CheckSucceeded(id, ids)
	harness.AssertEqual(t, "aborted calls", old.Stats().Aborted, 0)
	harness.AssertEqual(t, "calls", old.Stats().Calls+moved.Stats().Calls, len(ids))
	harness.AssertAtMost(t, "calls to the old address", old.Stats().Calls, last*stride+concurrency)
}

func TestReloadChangesKeysUnlessFileIsInvalid(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, nil, "", workspacesConfig)
	const newKey = "new-key-0123456789"
	rotated := formatConfig(upstream, "", strings.Replace(workspacesConfig, redKey, newKey, 1))
	id, ids := createBatch(server.As(redKey), "row", 3, 0)

	server.Reload(rotated + "retension: 1d\n")
	harness.AssertContains(t, "the log", server.Stderr(), "retension")
	runBarrierBatch(server.As(redKey))
	assertRejected(t, server.As(newKey).Do(http.MethodGet, "/v1/batches", nil), http.StatusUnauthorized)

	server.Reload(rotated)
	assertRejected(t, server.As(redKey).Do(http.MethodGet, "/v1/batches", nil), http.StatusUnauthorized)
	server.As(newKey).CheckSucceeded(id, ids)
}
