package routes

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"

	"github.com/barge/barge/api-gateway/internal/anthropic"
	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
)

var batches = httpapi.Group{Name: "Batches", Routes: []httpapi.Route{
	{
		Method:   http.MethodPost,
		Path:     "/v1/batches",
		Name:     "createBatch",
		Summary:  "Create a batch from a file or from inline requests",
		Params:   []httpapi.Param{idempotencyKeyParam},
		Request:  httpapi.JSON[batchCreation](),
		Response: httpapi.JSON[api.Batch](),
		Handle:   createBatch,
	},
	{
		Method: http.MethodGet, Path: "/v1/batches", Name: "listBatches", Summary: "List batches, newest first",
		Params: []httpapi.Param{
			httpapi.Query[string]("after", "Batches older than the one with this id.").OrEmpty(),
			httpapi.Query[string]("before", "Batches newer than the one with this id.").OrEmpty(),
			limitParam,
			httpapi.Query[string]("status", "Only batches with this status."),
			httpapi.Query[string]("endpoint", "Only batches for this endpoint."),
			httpapi.Query[string]("template_id", "Only the runs of this template."),
			httpapi.Query[bool]("templates_only", "Only templates, including cancelled ones."),
			httpapi.Query[string]("retry_of", "Only the retries of this batch."),
			httpapi.Query[string]("key_name", "Only batches that the key with this name created."),
			httpapi.Query[map[string]string]("metadata", "Only batches that have every pair, as metadata[NAME]=VALUE."),
			httpapi.Query[string]("search", "Only batches whose id, input file name or metadata contains each word."),
			httpapi.Query[string]("workspace", "For an admin key: only this workspace's batches."),
		},
		Response: httpapi.JSON[api.List[api.Batch]](), Handle: listBatches,
	},
	{
		Method: http.MethodGet, Path: "/v1/batches/{id}", Name: "getBatch", Summary: "Get a batch",
		Response: httpapi.JSON[api.Batch](), Handle: handleByBatchID(api.GetBatch),
	},
	{
		Method:   http.MethodPatch,
		Path:     "/v1/batches/{id}",
		Name:     "changeBatch",
		Summary:  "Change a batch's priority or deadline",
		Request:  httpapi.JSON[api.BatchChange](),
		Response: httpapi.JSON[api.Batch](),
		Handle:   changeBatch,
	},
	{
		Method:   http.MethodDelete,
		Path:     "/v1/batches/{id}",
		Name:     "deleteBatch",
		Summary:  "Delete an ended batch and its data",
		Response: httpapi.JSON[api.Deleted](),
		Handle:   handleByBatchID(api.DeleteBatch),
	},
	{
		Method:   http.MethodPost,
		Path:     "/v1/batches/{id}/cancel",
		Name:     "cancelBatch",
		Summary:  "Cancel a batch, keeping its finished rows",
		Params:   []httpapi.Param{forceParam},
		Response: httpapi.JSON[api.Batch](),
		Handle:   cancelBatch,
	},
	{
		Method:   http.MethodPost,
		Path:     "/v1/batches/{id}/pause",
		Name:     "pauseBatch",
		Summary:  "Start no more of a batch's rows until it is resumed",
		Response: httpapi.JSON[api.Batch](),
		Handle:   handleByBatchID(api.PauseBatch),
	},
	{
		Method: http.MethodPost, Path: "/v1/batches/{id}/resume", Name: "resumeBatch", Summary: "Resume a paused batch",
		Response: httpapi.JSON[api.Batch](), Handle: handleByBatchID(api.ResumeBatch),
	},
	{
		Method:   http.MethodPost,
		Path:     "/v1/batches/{id}/retry",
		Name:     "retryBatch",
		Summary:  "Create a batch of the rows that did not succeed, and optionally of incomplete ones",
		Params:   []httpapi.Param{idempotencyKeyParam},
		Request:  httpapi.JSON[api.RetryOptions](),
		Response: httpapi.JSON[api.Batch](),
		Handle:   retryBatch,

		IsRequestOptional: true,
	},
	{
		Method: http.MethodPost, Path: "/v1/batches/{id}/run", Name: "runTemplate", Summary: "Run a template now",
		Params:   []httpapi.Param{idempotencyKeyParam},
		Response: httpapi.JSON[api.Batch](), Handle: runTemplate,
	},
}}

var limitParam = httpapi.Query[int]("limit", "From 1 to 1,000; 20 by default.").OrEmpty()

var forceParam = httpapi.Query[bool]("force", "Aborts the calls in flight, which otherwise finish and are stored.")

// batchCreation describes the body of createBatch, which ingest reads.
type batchCreation struct {
	api.BatchFields
	Requests []jsontext.Value `json:"requests,omitzero"`
}

// getBatchID returns Barge's id for the path's {id}, which may also be a msgbatch_ id.
func getBatchID(c *httpapi.RequestContext) string { return anthropic.BatchID(c.ID()) }

func handleByBatchID[Reply any](op api.Op[api.ByID, Reply]) httpapi.Handler {
	return func(c *httpapi.RequestContext) error { return c.Respond(c.Invoke(op, api.ByID{ID: getBatchID(c)})) }
}

func createBatch(c *httpapi.RequestContext) error {
	request := &api.CreateBatchRequest{Idempotency: c.Idempotency()}
	return c.Respond(c.InvokeWithBody(api.CreateBatch, request, c.OpenInput()))
}

func listBatches(c *httpapi.RequestContext) error {
	limit, err := c.QueryInt("limit")
	if err != nil {
		return err
	}
	templatesOnly, err := c.QueryBool("templates_only")
	if err != nil {
		return err
	}
	query := c.HTTP.Query
	return c.Respond(c.Invoke(api.ListBatches, api.ListBatchesRequest{
		After: anthropic.BatchID(query("after")), Before: anthropic.BatchID(query("before")), Limit: limit,
		Status: batch.Status(query("status")), Endpoint: query("endpoint"), Workspace: query("workspace"),
		TemplateID: anthropic.BatchID(query("template_id")), RetryOf: anthropic.BatchID(query("retry_of")),
		KeyName: query("key_name"), Metadata: c.QueryMap("metadata"), Search: query("search"), TemplatesOnly: templatesOnly,
	}))
}

func cancelBatch(c *httpapi.RequestContext) error { return c.Respond(requestCancel(c)) }

// requestCancel cancels the batch in the path, with the query's force parameter.
func requestCancel(c *httpapi.RequestContext) (*api.Batch, error) {
	force, err := c.QueryBool(forceParam.Name)
	if err != nil {
		return nil, err
	}
	return c.Invoke(api.CancelBatch, api.CancelBatchRequest{ID: getBatchID(c), Force: force})
}

func changeBatch(c *httpapi.RequestContext) error {
	var change api.BatchChange
	// Ignoring an unknown field would falsely report it as changed.
	if err := c.Decode(&change, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.ChangeBatch, api.ChangeBatchRequest{ID: getBatchID(c), BatchChange: change}))
}

func retryBatch(c *httpapi.RequestContext) error {
	request := api.RetryBatchRequest{Idempotency: c.Idempotency(), ID: getBatchID(c)}
	if err := c.DecodeOptional(&request.RetryOptions); err != nil {
		return err
	}
	return c.Respond(c.Invoke(api.RetryBatch, request))
}

func runTemplate(c *httpapi.RequestContext) error {
	return c.Respond(c.Invoke(api.RunTemplate, api.RunTemplateRequest{Idempotency: c.Idempotency(), ID: getBatchID(c)}))
}
