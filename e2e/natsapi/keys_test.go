package natsapi_test

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// awaitNoSubmits waits until the workspace's submit stream is empty. It logs in to the external server as Barge.
func (f *fixture) awaitNoSubmits(t *testing.T, workspace string) {
	t.Helper()
	js := harness.JetStream(t, f.url(), nats.UserInfo("_barge", servicePassword))
	harness.WaitUntil(t, "the stream to empty", func() bool {
		return harness.Must(js.Stream(t.Context(), "BARGE_SUBMITS_"+workspace))(t).CachedInfo().State.Msgs == 0
	})
}

func skipWithoutSIGHUP(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
}

func TestReloadAddsAndRemovesWorkspaces(t *testing.T) {
	skipWithoutSIGHUP(t)
	forEachServerKind(t, func(t *testing.T, isExternal bool) {
		gate := make(chan struct{})
		f := newFixture(t, isExternal, fake.Always(fake.Reply{Until: gate}))
		ann := f.connectAs(t, "ann")
		revoked := []*keyClient{f.connectAs(t, "bob"), f.connectAs(t, "oncall"), f.connectAs(t, "ci.small")}
		events := ann.subscribe("barge.v1.events.*.batch.completed")
		ids := harness.IDs("row", 50)
		running := harness.Must(ann.Create(ann.ctx, newBatch("", ids...)))(t)

		redKeys := formatKeyEntry("ann", "") + ", {name: ci.small, key: rotated-0123456789}"
		f.reload(t, "workspaces:\n  red: {keys: ["+redKeys+"]}\n  green: {keys: ["+formatKeyEntry("gil", "")+"]}\n")
		close(gate)
		for _, c := range revoked {
			harness.WaitUntil(t, "a dropped key's connection to close", c.conn.IsClosed)
		}
		if _, err := f.dial("bob", getKeySecret("bob")); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("logging in with a dropped key: %v", err)
		}
		harness.AssertEqual(
			t,
			"an event on a connection that stayed",
			ann.nextMessage(events).Subject,
			"barge.v1.events."+running.ID+".batch.completed",
		)
		ann.http.CheckSucceeded(running.ID, ids)

		for _, c := range []*keyClient{ann, f.connectAs(t, "gil")} {
			live := c.subscribe("barge.v1.events.*.batch.completed")
			harness.RequireNoError(t, c.Submit(c.ctx, newBatch("new", "a")))
			id := harness.Must(c.WaitForKey(c.ctx, "new"))(t).ID
			harness.AssertEqual(t, "its event", c.nextMessage(live).Subject, "barge.v1.events."+id+".batch.completed")
		}
	})
}

func TestRevokedKeyIsRejectedWhileExternalServerAcceptsIt(t *testing.T) {
	skipWithoutSIGHUP(t)
	t.Parallel()
	f := newFixture(t, true, nil)
	ann := f.connectAs(t, "ann")
	moved := f.connectAs(t, "ci.small")
	const format = "workspaces:\n  red: {keys: [%s]}\n  blue: {keys: [%s]}\n"
	f.reloadBarge(t, fmt.Sprintf(format, formatKeyEntry("ann", ""), formatKeyEntry("ci.small", "")))
	for _, c := range []*keyClient{moved, f.connectAs(t, "bob")} {
		harness.AssertEqual(t, "a request", c.request("batches.list", "").status, "401")
	}
	harness.RequireNoError(t, moved.Submit(moved.ctx, newBatch("late", "a")))
	harness.AssertEqual(
		t,
		"a submit",
		harness.Must(ann.WaitForKey(ann.ctx, "late"))(t).Errors.Data[0].Code,
		"invalid_api_key",
	)
}

func TestBudgetIsEnforced(t *testing.T) {
	skipWithoutSIGHUP(t)
	t.Parallel()
	f := newFixture(t, false, nil)
	withoutBudget := strings.Replace(workspacesConfig, "max_priority: 5", "budget_usd: 0", 1)
	f.reloadBarge(t, "models: [{name: m, upstream: main, price: {input: 1, output: 1}}]\n"+withoutBudget)
	ann := f.connectAs(t, "ann")
	harness.RequireNoError(t, ann.Submit(ann.ctx, newBatch("submitted", "a")))
	for _, id := range []string{
		harness.Must(ann.Create(ann.ctx, newBatch("", "a")))(t).ID,
		harness.Must(ann.WaitForKey(ann.ctx, "submitted"))(t).ID,
	} {
		ann.http.AwaitWaiting(id, "budget")
	}
	harness.AssertEqual(t, "calls", f.upstream.Stats().Calls, 0)
}

func TestNoKeyIsStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, nil, "--services", "gateway")
	ann := f.connectAs(t, "ann")
	harness.RequireNoError(t, ann.Submit(ann.ctx, newBatch("waiting-submit", "a")))
	f.Kill()
	stored := strings.Join(slices.Collect(maps.Values(harness.ReadTree(t, f.Options.DataDir))), "\n")
	harness.AssertEqual(t, "the submit is there", strings.Contains(stored, "waiting-submit"), true)
	harness.AssertNotContains(t, "the data and the log", stored+f.Stderr(), "cret")
}
