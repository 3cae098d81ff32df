package natsapi_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/shared/client"
)

func (c *keyClient) listIDs(filter client.Filter) (ids []string) {
	c.t.Helper()
	for batch, err := range c.List(c.ctx, filter) {
		harness.RequireNoError(c.t, err)
		ids = append(ids, batch.ID)
	}
	return ids
}

func TestListFiltersByMetadataAndKeyName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, nil)
	ann := f.connectAs(t, "ann")
	create := func(c *keyClient, metadata map[string]string) string {
		batch := newBatch("", "a")
		batch.Model = "small"
		batch.Metadata = metadata
		return harness.Must(c.Create(c.ctx, batch))(t).ID
	}
	nightly := map[string]string{"job": "night ly"}
	smallsID := create(f.connectAs(t, "ci.small"), nightly)
	create(f.connectAs(t, "bob"), nightly)
	create(ann, nil)
	var annsIDs []string
	for day := range 21 { // more than one page
		annsIDs = slices.Insert(annsIDs, 0, create(ann, map[string]string{"job": "night ly", "day": fmt.Sprint(day)}))
	}

	harness.AssertEqualSlices(t, "by one pair", ann.listIDs(client.Filter{Metadata: nightly}), append(annsIDs, smallsID))
	harness.AssertEqualSlices(t, "by key", ann.listIDs(client.Filter{KeyName: "ci.small"}), []string{smallsID})
	harness.AssertEqualSlices(t, "by words", ann.listIDs(client.Filter{Search: "NIGHT day=20"}), annsIDs[:1])
	harness.AssertEqualSlices(t, "by another workspace's key", ann.listIDs(client.Filter{KeyName: "bob"}), nil)
	for query, expected := range map[string]string{
		"metadata[job]=night+ly&metadata[day]=20&key_name=ann": fmt.Sprintf("[%q]", annsIDs[0]),
		"metadata[job]=night+ly&metadata[day]=21":              "[]",
		"metadata[name]=nope":                                  "[]",
	} {
		harness.AssertEqual(t, query, ann.http.DoOK(http.MethodGet, "/v1/batches?"+query, nil).Get("data.#.id").Raw, expected)
	}
	for body, param := range map[string]string{
		`{"metdata":{}}`: "metdata", `{"metadata":{"day":1}}`: "metadata.day",
		`{"template_id":"nightly"}`:                                 "template_id",
		fmt.Sprintf(`{"after":%q,"before":%q}`, smallsID, smallsID): "before",
	} {
		rejection := ann.request("batches.list", body)
		harness.AssertEqual(t, body, rejection.status+" "+rejection.Get("error.param").Str, "400 "+param)
	}
}

func TestAdminReadsNoUpstreamText(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, func(call fake.Call) fake.Reply {
		if call.Row == "known" {
			return fake.Error(http.StatusBadRequest, "context_length_exceeded", "private_message")
		}
		return fake.AllRows(fake.Error(http.StatusBadRequest, "private_"+call.Row, "private_message"))(call)
	})
	ann := f.connectAs(t, "ann")
	id := ann.runBatch(newBatch("", "known", "quoted")).ID
	harness.AssertContains(
		t,
		"the owner's batch",
		ann.request("batches.get", formatIDRequest(id)).Raw,
		"private_quoted",
		"private_message",
	)

	f.upstream.SetScript(fake.Always(fake.Error(http.StatusServiceUnavailable, "overloaded", "private_message")))
	waitingID := harness.Must(ann.Create(ann.ctx, newBatch("", "waiting")))(t).ID
	ann.http.Await(waitingID, "the upstream's text", func(b harness.Batch) bool {
		return strings.Contains(b.Waiting.Message, "private_message")
	})

	admin := f.connectAs(t, "oncall")
	harness.AssertNotContains(
		t,
		"the admin's waiting",
		admin.http.AwaitWaiting(waitingID, "upstream_down").JSON,
		"private_",
	)
	codes := admin.request("batches.get", formatIDRequest(id)).Get("error_summary.#.code").Raw
	harness.AssertEqual(t, "the admin's codes", codes, `["context_length_exceeded","other"]`)
	for _, reader := range []*keyClient{admin, f.connectAs(t, "bob")} {
		responses := []string{reader.request("batches.list", "").Raw, reader.request("batches.events", "").Raw}
		for _, name := range []string{"get", "cancel", "pause", "resume", "retry", "results", "dead-letters"} {
			responses = append(responses, reader.request("batches."+name, formatIDRequest(id)).Raw)
		}
		for _, suffix := range []string{"", "/events", "/deliveries", "/results", "/dead-letters"} {
			responses = append(responses, reader.http.Do(http.MethodGet, "/v1/batches/"+id+suffix, nil).Body)
		}
		statistics := harness.Must(reader.conn.RequestWithContext(reader.ctx, "$SRV.STATS", nil))(t)
		harness.AssertNotContains(t, "the responses", strings.Join(responses, "\n")+string(statistics.Data), "private_")
	}
}

func TestForceCancelEndsABatchThatIsCancelling(t *testing.T) {
	t.Parallel()
	f := &fixture{upstream: fake.Start(t, fake.Options{Script: fake.Always(harness.HangingReply)})}
	f.Server = harness.Serve(t, harness.Options{ // with the default cancel_grace
		Upstream: f.upstream.URL, Config: workspacesConfig, Args: []string{"--nats-listen", "127.0.0.1:0"},
	})
	ann := f.connectAs(t, "ann")
	id := harness.Must(ann.Create(ann.ctx, newBatch("", "a")))(t).ID
	harness.WaitUntil(t, "a call in flight", func() bool { return f.upstream.Stats().InFlight == 1 })
	harness.AssertEqual(t, "status after a cancel", harness.Must(ann.Cancel(ann.ctx, id))(t).Status, "cancelling")
	harness.Must(ann.ForceCancel(ann.ctx, id))(t)
	harness.AssertEqual(t, "final status", harness.Must(ann.Wait(ann.ctx, id))(t).Status, client.Cancelled)
	harness.AssertEqual(t, "attempts", collectResults(t, ann.Results(ann.ctx, id))[0].Generation.Attempts, 1)
}

func TestRetryOmitsSkippedRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, harness.ReplyToRows(fake.Error(http.StatusBadRequest, "invalid_value", "no"), "bad"))
	ann := f.connectAs(t, "ann")
	runTable := func(lastRow string) *client.Batch {
		table := fmt.Sprintf("1,%s\n2,\n3,%s\n", harness.Prompt("a"), harness.Prompt(lastRow))
		fileID := harness.Must(ann.Upload(ann.ctx, "rows.csv", strings.NewReader(table), int64(len(table))))(t)
		return ann.runBatch(client.NewBatch{InputFileID: fileID, Model: "m", NoHeader: true, PromptColumn: "column_2"})
	}

	parent := runTable("bad")
	harness.AssertEqual(t, "skipped_count", parent.SkippedCount, 1)
	results := collectResults(t, ann.Results(ann.ctx, parent.ID))
	harness.AssertEqual(t, "outcomes", results[0].Succeeded() && results[1].Skipped() && results[2].Failed(), true)
	f.upstream.SetScript(fake.Always(fake.Reply{Truncated: true}))
	retry := harness.Must(ann.Wait(ann.ctx, harness.Must(ann.Retry(ann.ctx, parent.ID, ""))(t).ID))(t)
	harness.AssertEqual(t, "the retry's rows", retry.RequestCounts, client.RequestCounts{Total: 1, Completed: 1})
	harness.AssertEqual(t, "incomplete_counts", retry.IncompleteCounts, client.IncompleteCounts{Truncated: 1})

	harness.WaitUntil(t, "both counts in events", func() bool {
		const path = `data.#(type=="batch.completed")#.data.[skipped_count,incomplete_counts.truncated]`
		return ann.request("batches.events", "").Get(path).Raw == "[[1,0],[0,1]]"
	})

	options := client.RetryOptions{Include: []client.IncompleteKind{"truncated"}, Params: client.JSON(`{"seed":7}`)}
	redo := harness.Must(ann.Wait(ann.ctx, harness.Must(ann.RetryWith(ann.ctx, retry.ID, "", options))(t).ID))(t)
	harness.AssertEqual(t, "the redone rows", redo.ByModel[0].RequestCounts.Completed, 1)
	calls := f.upstream.Log()
	harness.AssertContains(t, "the redone request", calls[len(calls)-1].Body, `"seed":7`)

	options.ExcludeFailed = true
	_, err := ann.RetryWith(ann.ctx, parent.ID, "", options)
	harness.AssertContains(t, "a redo of a batch with only failed rows", fmt.Sprint(err), `is one of ["truncated"]`)

	rejection := ann.request("batches.retry", formatIDRequest(runTable("b").ID))
	harness.AssertEqual(t, "a retry of only skipped rows", rejection.Get("error.code").Str, "nothing_to_retry")
}
