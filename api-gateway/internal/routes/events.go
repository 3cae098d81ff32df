package routes

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/store"
)

// eventHandlers watch the catalog for changes to a batch.
type eventHandlers struct{ catalog *store.Catalog }

func newEventGroup(catalog *store.Catalog) httpapi.Group {
	h := eventHandlers{catalog: catalog}
	return httpapi.Group{Name: "Events", Routes: []httpapi.Route{
		{
			Method:   http.MethodGet,
			Path:     "/v1/batches/{id}/events",
			Name:     "watchBatch",
			Summary:  "Get the batch whenever it changes, until it ends",
			Response: httpapi.Media[api.Batch](httpapi.MediaEvents),
			Handle:   h.watchBatch,
		},
	}}
}

const (
	minEventInterval = 100 * time.Millisecond
	// maxEventInterval refreshes the fields that are not in the batch record, such as waiting. It also detects a
	// disconnected client, which requires a write.
	maxEventInterval = 2 * time.Second
)

func (h eventHandlers) watchBatch(c *httpapi.RequestContext) error {
	w := &batchWatcher{request: c, catalog: h.catalog, id: getBatchID(c)}
	c.HTTP.Set("X-Accel-Buffering", "no") // for nginx
	return c.Stream(httpapi.MediaEvents, httpapi.UnknownSize, w.run)
}

type batchWatcher struct {
	catalog   *store.Catalog
	request   *httpapi.RequestContext
	id        string
	revision  uint64
	lastEvent []byte
}

func (w *batchWatcher) run(out io.Writer) error {
	for {
		ended, err := w.sendEvent(out)
		if ended || err != nil || !w.waitForNextEvent() {
			return err
		}
	}
}

// sendEvent sends the batch if it has changed, and otherwise an SSE comment.
func (w *batchWatcher) sendEvent(out io.Writer) (ended bool, err error) {
	current, err := w.request.Invoke(api.GetBatch, api.ByID{ID: w.id})
	data := w.lastEvent
	if err == nil {
		ended = current.Status.HasEnded()
		data, err = natsutil.Encode(current)
	} else if w.lastEvent != nil && api.AsError(err).Status == http.StatusServiceUnavailable {
		err = nil // an open stream survives a restart of ingest
	}
	switch {
	case err != nil:
	case bytes.Equal(data, w.lastEvent):
		_, err = io.WriteString(out, ": no change\n\n")
	default:
		_, err = fmt.Fprintf(out, "data: %s\n\n", data)
	}
	w.lastEvent = data
	return ended, err
}

// waitForNextEvent returns true when the next event is due, or false if the server is stopping or the
// caller's key is revoked.
func (w *batchWatcher) waitForNextEvent() bool {
	earliest := time.Now().Add(minEventInterval)
	due := time.NewTimer(maxEventInterval)
	defer due.Stop()
	for {
		reloaded := w.request.Config.Reloaded()
		if w.request.IsKeyRevoked() {
			return false
		}
		changed := w.catalog.Changed()
		if entry := w.catalog.Batch(w.id); entry != nil && entry.Revision != w.revision {
			w.revision = entry.Revision
			if entry.Status.HasEnded() {
				return true
			}
			due.Reset(time.Until(earliest))
		}
		select {
		case <-changed:
		case <-reloaded:
		case <-due.C:
			return true
		case <-w.request.Stopping:
			return false
		}
	}
}
