// Package panel serves the web panel: its assets, its sign-in, and the routes that only the panel needs. The page
// calls the public API for everything else.
package panel

import (
	"net/http"
	"slices"

	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/admission"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/store"
)

// AddRoutes adds the panel's routes to groups, and makes every group accept the panel's session cookie as an
// alternative to an API key.
func AddRoutes(
	groups []httpapi.Group,
	records *store.Store,
	results *export.Source,
	creator *admission.Creator,
	scratch spool.Options,
) []httpapi.Group {
	dataGroup := newDataGroup(dataHandlers{records: records, results: results, scratch: scratch})
	formGroup := newFormGroup(formHandlers{records: records, results: results, creator: creator, scratch: scratch})
	groups = slices.Concat(groups, []httpapi.Group{newAssetGroup(), signInGroup, formGroup, dataGroup})
	for i := range groups {
		groups[i].Authenticate = addSessionFallback(groups[i].Authenticate)
	}
	return groups
}

// A cookie without a Path applies to the directory of the route that set it. /session is at the root, so its
// cookie covers exactly Barge's path prefix.
var signInGroup = httpapi.Group{Public: true, Routes: []httpapi.Route{
	{Method: http.MethodPost, Path: "/session", Name: "signIn", Handle: signIn},
	{Method: http.MethodDelete, Path: "/session", Name: "signOut", Handle: signOut},
}}

// dataHandlers read files and results from storage, without RPC.
type dataHandlers struct {
	records *store.Store
	results *export.Source
	scratch spool.Options
}

func newDataGroup(h dataHandlers) httpapi.Group {
	return httpapi.Group{Routes: []httpapi.Route{
		{Method: http.MethodGet, Path: "/session", Name: "getSession", Handle: getSession},
		{Method: http.MethodGet, Path: "/panel/batches/{id}/rows", Name: "listRows", Handle: h.listRows},
		{Method: http.MethodGet, Path: "/panel/batches/{id}/rows/{row}", Name: "getRow", Handle: h.getRow},
		{Method: http.MethodGet, Path: "/panel/batches/{id}/layout", Name: "getLayout", Handle: h.getLayout},
		{Method: http.MethodGet, Path: "/panel/batches/{id}/values", Name: "getDistribution", Handle: h.getDistribution},
		{Method: http.MethodGet, Path: "/panel/batches/{id}/retry-tree", Name: "getRetryTree", Handle: h.getRetryTree},
	}}
}
