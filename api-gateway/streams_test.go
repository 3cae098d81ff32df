package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"mime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/access"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
)

func (f *fixture) storeFile(name string, ref batch.BlobRef) (path string) {
	file := &batch.File{ID: ids.File.New(), Workspace: "team", Name: name, Content: ref}
	must(f, f.env.Store.Files.Create(f.Context(), file.ID, file))
	return "/v1/files/" + file.ID + "/content"
}

func TestDownloads(t *testing.T) {
	f := startGateway(t)
	ref, err := f.env.Store.Blobs.Put(t.Context(), ids.Blob.New(), []byte(largeContent), disk.Results)
	must(t, err)
	for _, name := range []string{"rows.jsonl", "a\r\nSet-Cookie: x=\"y\"; ü.html"} {
		got := f.sendRequest("GET", f.storeFile(name, ref), "")
		kind, params, err := mime.ParseMediaType(got.header.Get("Content-Disposition"))
		must(t, err)
		f.assertEqual("the content's match", got.body == largeContent, true)
		f.assertEqual(
			"the headers",
			[...]string{
				kind,
				params["filename"],
				got.header.Get("Content-Length"),
				got.header.Get("X-Content-Type-Options"),
				got.header.Get("Set-Cookie"),
			},
			[...]string{"attachment", name, "1200000", "nosniff", ""},
		)
	}
	gone := f.sendRequest("GET", f.storeFile("gone", batch.BlobRef{ID: ids.Blob.New(), Bytes: 10}), "")
	f.assertError(gone, 500, "internal_error")
	f.assertEqual("an error's disposition", gone.header.Get("Content-Disposition"), "")
}

// watchNewBatch opens the event stream of a new batch. next returns the next event, or "" at the end.
func (f *fixture) watchNewBatch() (change func(func(*batch.Record)), next func() string) {
	record := &batch.Record{ID: ids.Batch.New(), Workspace: "team"}
	record.Start(time.Now())
	must(f, f.env.Store.Batches.Create(f.Context(), record.ID, record))
	f.stubOperation(
		api.GetBatch,
		func(ctx context.Context, caller api.Caller, request *api.ByID, _ io.Reader) (*api.Batch, error) {
			found, err := access.ReadBatch(ctx, f.env.Store, caller, request.ID)
			if err != nil {
				return nil, err
			}
			return api.NewBatch(found), nil
		},
	)
	//nolint:bodyclose // closed with the test's context
	response := f.openRequest("GET", "/v1/batches/msg"+record.ID+"/events", nil)
	f.assertEqual("the media type", response.Header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewReader(response.Body)
	change = func(apply func(*batch.Record)) {
		_, err := f.env.Store.Batches.Update(f.Context(), record.ID, func(r *batch.Record) error { apply(r); return nil })
		must(f, err)
	}
	return change, func() string {
		for {
			line, err := lines.ReadString('\n')
			if errors.Is(err, io.EOF) {
				return ""
			}
			must(f, err)
			if data, found := strings.CutPrefix(line, "data: "); found {
				return gjson.Get(data, "[status,request_counts.completed]").Raw
			}
		}
	}
}

func TestEventsFollowABatchToItsEnd(t *testing.T) {
	f := startGateway(t)
	change, next := f.watchNewBatch()
	f.assertEqual("the first event", next(), `["in_progress",0]`)
	change(func(r *batch.Record) { r.UpdateProgress(batch.Totals{Succeeded: 3}) })
	f.assertEqual("the second", next(), `["in_progress",3]`)
	change(func(r *batch.Record) { r.End(batch.Totals{Succeeded: 5}, "", "", time.Now()) })
	f.assertEqual("the last", next(), `["completed",5]`)
	f.assertEqual("what follows", next(), "")
	f.assertError(f.sendRequest("GET", "/v1/batches/batch_none/events", ""), 404, "not_found")
}

func TestEventsEndAtShutdown(t *testing.T) {
	f := startGateway(t)
	_, next := f.watchNewBatch()
	next()
	f.stop()
	f.assertEqual("what follows", next(), "")
}

func TestEventsEndWhenKeyIsRevoked(t *testing.T) {
	f := startGateway(t)
	change, next := f.watchNewBatch()
	next()
	rotated := *f.env.Config.Get()
	rotated.Workspaces = map[string]*config.Workspace{"team": {Keys: []config.Key{{Name: "ci", Secret: "another"}}}}
	f.env.Config.Set(&rotated)
	change(func(r *batch.Record) { r.UpdateProgress(batch.Totals{Succeeded: 3}) })
	f.assertEqual("what follows", next(), "")
}
