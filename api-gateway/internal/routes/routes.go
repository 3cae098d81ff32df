// Package routes declares every route, one group to a file.
package routes

import (
	"net/http"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/store"
)

// All returns every group. The groups that take an argument read storage directly; all other requests are
// operations, invoked over RPC.
func All(records *store.Store, results *export.Source, probes http.Handler) []httpapi.Group {
	return appendOpenAPIGroup(rejectUndeclaredInput([]httpapi.Group{
		newFileGroup(records, results),
		uploads,
		batches,
		newResultGroup(results),
		newEventGroup(records.Catalog),
		upstreams,
		usage,
		keys,
		webhooks,
		newMessageGroup(results),
		newHealthGroup(probes),
	}))
}

var idempotencyKeyParam = httpapi.Header(
	"Idempotency-Key",
	"Makes the request safe to repeat: the same key gives the same object.",
)
