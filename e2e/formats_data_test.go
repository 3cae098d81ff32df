package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
	"github.com/barge/barge/e2e/native/provider"
)

const storedDataConfig = `
upstreams:
  main: {base_url: %q, max_concurrency: 1}
  cloud: {type: openai, base_url: %q, api_key: %s, mode: native, native: {poll_interval: 30ms, settle_time: 100ms}}
models:
  - {name: m, upstream: main, price: {input: 1000, output: 1000}}
  - {name: native, upstream: cloud}
`

// storedData writes one of each kind of stored data, and checks that a later process has it all. The ids of the
// batches follow from their order, so that it can also check an archive.
type storedData struct {
	t               *testing.T
	upstream, model *fake.Upstream
	provider        *provider.Provider
}

func newStoredData(t *testing.T) *storedData {
	d := &storedData{t: t, upstream: fake.Start(t, fake.Options{}), model: fake.Start(t, fake.Options{})}
	d.provider = provider.Listen(d.model, provider.Options{})
	t.Cleanup(d.provider.Close)
	return d
}

func (d *storedData) getOptions(directory string, args ...string) harness.Options {
	config := fmt.Sprintf(storedDataConfig, d.upstream.URL, d.provider.Origin+"/v1", provider.Key)
	return harness.Options{Config: config, DataDir: directory, Args: args}
}

// generateEndedRows returns an input of two segments.
func generateEndedRows() (ids []string, file string) {
	ids = harness.IDs("ended", 8)
	var lines strings.Builder
	for _, id := range ids {
		body := fmt.Sprintf(`{"model":"m","user":%q,"messages":[{"role":"user","content":%q}]}`,
			strings.Repeat("padding ", 20_000), harness.Prompt(id))
		lines.WriteString(harness.Line(id, harness.Chat, body))
	}
	return ids, lines.String()
}

func createTemplateWithKey(client *harness.Client) string {
	template := harness.Inline(harness.Model, harness.IDs("template", 2)...)
	template.Cron = "0 0 1 1 *"
	return client.With("Idempotency-Key", "template").Create(template).ID
}

// write leaves the returned server running, with a call in flight.
func (d *storedData) write(options harness.Options) *harness.Server {
	options.Wrapper = getPreviousWrapper()
	options.Config += "webhooks: {allow_networks: [127.0.0.0/8]}"
	server := harness.Serve(d.t, options)
	d.upstream.SetScript(replyToRows(badRequest, "ended-7"))
	_, file := generateEndedRows()
	ended := server.Create(harness.NewBatch{
		InputFileID: server.Upload("rows.jsonl", file), Endpoint: harness.Chat,
		WebhookURL: "http://" + harness.ReserveAddress(d.t),
	}).ID
	server.AwaitStatus(ended, "completed")
	harness.WaitUntil(d.t, "the deliveries", func() bool { return len(listDeliveries(server.Client, ended)) == 2 })
	server.Act(createTemplateWithKey(server.Client), "pause")

	d.provider.PauseProcessing(0)
	native := server.Create(harness.Inline("native", harness.IDs("native", 3)...)).ID
	server.Await(native, "the provider's batch", func(b harness.Batch) bool {
		submitted := d.provider.Batches()
		return len(submitted) == 1 && strings.Contains(b.JSON, submitted[0].ID)
	})

	d.upstream.SetScript(replyAfterCalls(d.upstream.Stats().Calls+4, hangingReply))
	server.AwaitCompleted(server.Create(harness.Inline(harness.Model, harness.IDs("running", 10)...)).ID, 4)
	return server
}

func (d *storedData) writeEmbedded(directory string) {
	server := d.write(d.getOptions(directory, "--nats-listen", "127.0.0.1:0"))
	server.Options.Args = append(server.Options.Args, "--services", "gateway")
	server.Restart()
	submit := `{"model":"echo","requests":[{"custom_id":"submitted","prompt":"Hello"}]}`
	js := harness.JetStream(d.t, server.NATSURL(), nats.UserInfo("default", harness.Key))
	harness.Must(js.Publish(d.t.Context(), "barge.v1.submit", []byte(submit)))(d.t)
	server.Kill()
	d.resumeUpstreams()
}

func (d *storedData) resumeUpstreams() {
	d.upstream.SetScript(nil)
	d.provider.ResumeProcessing()
}

func listDeliveries(client *harness.Client, batchID string) []gjson.Result {
	return client.DoOK(http.MethodGet, "/v1/batches/"+batchID+"/deliveries", nil).Get("data").Array()
}

// check verifies the data of writeEmbedded.
func (d *storedData) check(client *harness.Client) {
	var ids []string
	harness.WaitUntil(d.t, "the submit's batch", func() bool {
		ids = listIDs(client, "/v1/batches")
		return len(ids) == 5
	})
	submitted := client.AwaitStatus(ids[0], "completed")
	harness.AssertEqual(d.t, "the submitted row", client.Results(submitted.ID)[0].CustomID, "submitted")
	d.checkBatches(client, ids[1:])
}

// checkBatches verifies the data of write. ids are those of its batches, newest first.
func (d *storedData) checkBatches(client *harness.Client, ids []string) {
	t := d.t
	client.CheckSucceeded(ids[0], harness.IDs("running", 10))
	if len(d.provider.Batches()) > 0 {
		client.CheckSucceeded(ids[1], harness.IDs("native", 3))
	} else { // an archive's provider had another address
		client.Await(ids[1], "its stored part", func(b harness.Batch) bool {
			return strings.Contains(b.JSON, "3 rows were sent to cloud")
		})
	}
	template := ids[2]
	harness.AssertEqual(t, "the batch of the idempotency key", createTemplateWithKey(client), template)
	client.CheckSucceeded(client.Act(template, "run").ID, harness.IDs("template", 2))

	ended := ids[3]
	rowIDs, file := generateEndedRows()
	cost := client.Check(ended, "completed", rowIDs).Get("cost_usd").Num
	harness.AssertEqual(
		t,
		"the input is intact",
		client.Content(client.Batch(ended).Get("input_file_id").Str) == file,
		true,
	)
	harness.AssertEqual(t, "dead letters", len(client.DeadLetters(ended)), 1)
	spend := client.DoOK(http.MethodGet, "/v1/usage", nil).Get("spent_usd").Num
	harness.AssertEqual(t, "the spend includes the ended batch's", cost > 0 && spend > cost, true)

	// The configuration no longer allows the receiver's network, so an attempt dials nothing.
	harness.WaitUntil(t, "an attempt at each pending delivery", func() bool {
		deliveries := listDeliveries(client, ended)
		return len(deliveries) == 2 && strings.Contains(deliveries[0].Raw, "allow_networks") &&
			strings.Contains(deliveries[1].Raw, "allow_networks")
	})
}
