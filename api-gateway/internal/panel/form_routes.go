package panel

import (
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
)

// formHandlers serve the New batch page. They store nothing.
type formHandlers struct {
	records *store.Store
	results *export.Source
	creator *admission.Creator
	scratch spool.Options
}

func newFormGroup(h formHandlers) httpapi.Group {
	return httpapi.Group{Routes: []httpapi.Route{
		{Method: http.MethodGet, Path: "/panel/next-runs", Name: "listNextRuns", Handle: listNextRuns},
		{Method: http.MethodGet, Path: "/panel/idempotency-keys/{id}", Name: "findBatch", Handle: findBatch},
		{Method: http.MethodGet, Path: "/panel/files/{id}", Name: "outlineFile", Handle: h.getFileOutline},
		{Method: http.MethodPost, Path: "/panel/files/{id}/preview", Name: "previewFile", Handle: h.previewFile},
		{Method: http.MethodGet, Path: "/panel/results/{id}", Name: "outlineResults", Handle: h.getResultsOutline},
		{Method: http.MethodPost, Path: "/panel/results/{id}/preview", Name: "previewResults", Handle: h.previewResults},
		{Method: http.MethodGet, Path: "/panel/batches/{id}/settings", Name: "getSettings", Handle: h.getSettings},
	}}
}

// findBatch responds with the batch that the idempotency key in the path created.
func findBatch(c *httpapi.RequestContext) error {
	return c.Respond(c.Invoke(api.FindBatch, api.FindBatchRequest{IdempotencyKey: c.ID()}))
}
