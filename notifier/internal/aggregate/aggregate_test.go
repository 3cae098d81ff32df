package aggregate_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/notifier/internal/aggregate"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

func runAggregator(ctx context.Context, env *service.Env, ready func()) error {
	ready()
	deps := aggregate.Dependencies{
		Buffers:    env.Buffers,
		Bus:        env.Bus,
		Store:      env.Store,
		Membership: env.Membership,
		Config:     env.Config,
		Telemetry:  env.Telemetry,
		Log:        env.Log,
		ScratchDir: env.ScratchDir,
	}
	err := aggregate.Run(ctx, deps)
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func createBatch(t *testing.T, env *service.Env, rows int) string {
	record := &batch.Record{ID: ids.Batch.New(), Workspace: "w", Total: rows}
	record.Start(time.Now())
	must(t, env.Store.Batches.Create(t.Context(), record.ID, record))
	return record.ID
}

// storeResults stores one group with a result of tokens input tokens for each row. If tokens
// is 0, the results are failed.
func storeResults(t *testing.T, env *service.Env, id string, tokens int64, rows ...int) {
	var group result.Group
	for _, row := range rows {
		line := result.Line{CustomID: []byte(`"id"`), Generation: result.Generation{Row: row}}
		cause := result.Error{Code: "too_long", Message: fmt.Sprintf("%d tokens are too many", row)}
		group.Add(
			&result.Result{
				Row:    row,
				Failed: tokens == 0,
				Cause:  cause,
				Model:  "m",
				Usage:  batch.Usage{Input: tokens},
				Line:   line.Encode(),
			},
		)
	}
	must(t, env.Bus.StoreResults(t.Context(), id, group.Rows, group.Encode(nil)))
}

// readResults returns the numbers of the rows that have a result, negated for failed rows.
func readResults(t *testing.T, env *service.Env, id string, from int) (rows []int) {
	b, err := env.Results.Open(t.Context(), api.Caller{Workspace: "w"}, id)
	must(t, err)
	for line, err := range b.Results(t.Context(), from) {
		must(t, err)
		if line.Failed {
			line.Row = -line.Row
		}
		rows = append(rows, line.Row)
	}
	return rows
}

func waitUntilEnded(t *testing.T, env *service.Env, id string) (record *batch.Record) {
	servicetest.WaitUntil(t, "the batch has ended", func() bool {
		var err error
		record, err = env.Store.Batches.Get(t.Context(), id)
		must(t, err)
		return record.Status.HasEnded()
	})
	return record
}

func TestFirstResultWinsAcrossRestarts(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	stop := servicetest.Start(t, env, runAggregator)
	id := createBatch(t, env, 5)
	storeResults(t, env, id, 10, 4, 2)
	storeResults(t, env, id, 0, 2, 5)
	if actual := readResults(t, env, id, 1); !slices.Equal(actual, []int{2, 4, -5}) {
		t.Errorf("while it runs: got %v", actual)
	}
	stop()
	storeResults(t, env, id, 1000, 4, 5, 6)
	storeResults(t, env, id, 0, 3)
	storeResults(t, env, id, 1, 1)
	servicetest.Start(t, env, runAggregator)

	record := waitUntilEnded(t, env, id)
	usage, _ := record.TotalUsage()
	if record.Status != batch.Completed || record.Succeeded != 3 || record.DeadLetters != 2 || usage.Input != 21 {
		t.Errorf("got %+v", record)
	}
	expectedErrors := []batch.ErrorCount{{Code: "too_long", Message: "5 tokens are too many", Count: 2}}
	if !slices.Equal(record.Errors, expectedErrors) {
		t.Errorf("errors: got %v", record.Errors)
	}
	if actual := readResults(t, env, id, 2); !slices.Equal(actual, []int{2, -3, 4, -5}) {
		t.Errorf("once ended: got %v", actual)
	}
}

// NATS 2.11 would remove the running batch's results too.
func TestNoPurgeUpToFirstSequence(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	purges, err := env.Bus.Conn.SubscribeSync("$JS.API.STREAM.PURGE." + env.Bus.ResultStream.CachedInfo().Config.Name)
	servicetest.Must(t, err)
	servicetest.Start(t, env, runAggregator)
	storeResults(t, env, createBatch(t, env, 2), 1, 1)
	ended := createBatch(t, env, 1)
	storeResults(t, env, ended, 1, 1)
	request, err := purges.NextMsgWithContext(t.Context())
	servicetest.Must(t, err)
	if expected := `{"filter":"results.` + ended + `"}`; string(request.Data) != expected {
		t.Errorf("the first purge is %s, expected %s", request.Data, expected)
	}
}

func TestOnlyResultsOfEndedBatchesArePurged(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	servicetest.Start(t, env, runAggregator)
	before := createBatch(t, env, 1)
	running := createBatch(t, env, 2)
	after := createBatch(t, env, 1)
	for _, id := range []string{before, running, after} {
		storeResults(t, env, id, 1, 1)
	}
	var remaining map[string]uint64
	servicetest.WaitUntil(t, "the results of two batches are purged", func() bool {
		remaining, _ = env.Bus.CountBySubject(t.Context(), env.Bus.ResultStream, ">")
		return len(remaining) <= 1
	})
	if remaining["results."+running] != 1 {
		t.Errorf("remaining: %v", remaining)
	}
}
