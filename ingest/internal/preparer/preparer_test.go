package preparer_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/ingest/internal/preparer"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

var must = servicetest.Must

const (
	sampledBody       = `{"model":"m"}`
	deterministicBody = `{"model":"m","temperature":0}`
)

func runPreparer(ctx context.Context, env *service.Env, ready func()) error {
	ready()
	return preparer.Run(ctx, preparer.Dependencies{
		Config: env.Config, Bus: env.Bus, Store: env.Store, Log: env.Log, ScratchDir: env.ScratchDir,
	})
}

func storeLines(t *testing.T, env *service.Env, lines ...string) batch.BlobRef {
	content := env.Store.Blobs.Create(t.Context(), ids.Blob.New(), disk.Input)
	for index, line := range lines {
		must(t, content.WriteLine(index+1, []byte(line)))
	}
	ref := content.Seal()
	must(t, content.Commit())
	return ref
}

// createSource stores a completed batch with one response to sampledBody for each of texts.
func createSource(t *testing.T, env *service.Env, workspace string, texts ...string) string {
	const response = `{"choices":[{"message":{"content":%q},"finish_reason":"stop"}],"usage":{"prompt_tokens":1000000}}`
	var lines []string
	for _, text := range texts {
		line := result.Line{
			CustomID:   []byte(`"old"`),
			Response:   &result.Response{Status: 200, Body: fmt.Appendf(nil, response, text)},
			Generation: result.Generation{RequestHash: rows.RequestHash(endpoint.Chat, []byte(sampledBody))},
		}
		lines = append(lines, string(line.Encode()))
	}
	output := &batch.File{ID: ids.File.New(), Content: storeLines(t, env, lines...)}
	must(t, env.Store.Files.Create(t.Context(), output.ID, output))
	source := &batch.Record{ID: ids.Batch.New(), Workspace: workspace}
	source.Start(time.Now())
	source.End(batch.Totals{Succeeded: len(texts)}, output.ID, "", time.Now())
	must(t, env.Store.Batches.Create(t.Context(), source.ID, source))
	return source.ID
}

// describeStoredResults lists the batch's entries in RESULTS.
func describeStoredResults(t *testing.T, env *service.Env, id string) (entries []string) {
	lastSequence, err := env.Bus.LastResultSequence(t.Context(), id)
	must(t, err)
	var group result.Group
	addEntry := func(r *result.Result, _ []byte) error {
		text := gjson.GetBytes(r.Line, "response.body.choices.0.message.content").Str
		entries = append(entries,
			fmt.Sprintf("row %d: original %d, text %q, $%v", r.Row, r.OriginalRow, text, r.Savings.ReusedCost.USD()))
		return nil
	}
	must(t, env.Bus.FollowResults(t.Context(), id, 0, false, func(sequence uint64, msg *nats.Msg) (bool, error) {
		return sequence < lastSequence, group.Each(msg.Data, addEntry)
	}))
	return entries
}

func TestNewLeaderFinishesInterruptedPreparation(t *testing.T) {
	cfg := config.Default()
	cfg.Upstreams["u"] = &config.Upstream{Name: "u"}
	cfg.Models = []config.Model{{Name: "m", Upstream: "u", Price: &config.Price{Input: 2}}}
	env := servicetest.NewEnv(t, cfg)
	var lines []string
	for _, body := range []string{sampledBody, deterministicBody, sampledBody, sampledBody, deterministicBody} {
		lines = append(lines, `{"custom_id":"new","body":`+body+`}`)
	}
	sourceIDs := []string{createSource(t, env, "w", "first", "second"), createSource(t, env, "other", "foreign")}
	record := &batch.Record{
		ID: ids.Batch.New(), Workspace: "w", Endpoint: endpoint.Chat, Lines: storeLines(t, env, lines...), Total: len(lines),
		Reuse: batch.Reuse{BatchIDs: sourceIDs}, Preparation: batch.PreparationPending,
	}
	record.Start(time.Now())
	must(t, env.Store.Batches.Create(t.Context(), record.ID, record))
	var storedByOldLeader result.Group
	storedByOldLeader.Add(&result.Result{Row: 1})
	must(t, env.Bus.StoreResults(t.Context(), record.ID, storedByOldLeader.Rows, storedByOldLeader.Encode(nil)))

	servicetest.Start(t, env, runPreparer)
	servicetest.WaitUntil(t, "the preparation is done", func() bool {
		latest := env.Store.Catalog.Active(record.ID)
		return latest != nil && latest.Preparation == batch.PreparationDone
	})
	expected := []string{
		`row 1: original 0, text "", $0`, `row 3: original 0, text "second", $2`, `row 5: original 2, text "", $0`,
	}
	if actual := describeStoredResults(t, env, record.ID); !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
