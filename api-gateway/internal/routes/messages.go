package routes

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"strings"

	"github.com/barge/barge/api-gateway/internal/anthropic"
	"github.com/barge/barge/api-gateway/internal/httpapi"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// messageHandlers download the results of a message batch through an export.Source.
type messageHandlers struct{ results *export.Source }

func newMessageGroup(results *export.Source) httpapi.Group {
	h := messageHandlers{results: results}
	return httpapi.Group{
		Name:          "Message Batches",
		ErrorResponse: httpapi.JSON[anthropic.MessageError](),
		Routes: []httpapi.Route{
			{
				Method:  http.MethodPost,
				Path:    anthropic.Path,
				Name:    "createMessageBatch",
				Summary: "Create a batch of Anthropic messages",
				Params: []httpapi.Param{
					httpapi.Header(
						"anthropic-version",
						"Sent to an Anthropic upstream with every row; "+defaultAnthropicVersion+" by default.",
					),
					httpapi.Header("anthropic-beta", "Sent to an Anthropic upstream with every row."),
					idempotencyKeyParam,
				},
				Request:  httpapi.JSON[messageBatchCreation](),
				Response: httpapi.JSON[anthropic.MessageBatch](),
				Handle:   createMessageBatch,
			},
			{
				Method:  http.MethodGet,
				Path:    anthropic.Path,
				Name:    "listMessageBatches",
				Summary: "List message batches, newest first",
				Params: []httpapi.Param{
					httpapi.Query[string]("after_id", "Batches older than the one with this id.").OrEmpty(),
					httpapi.Query[string]("before_id", "Batches newer than the one with this id.").OrEmpty(),
					limitParam,
				},
				Response: httpapi.JSON[anthropic.MessageBatchList](),
				Handle:   listMessageBatches,
			},
			{
				Method: http.MethodGet, Path: anthropic.Path + "/{id}", Name: "getMessageBatch", Summary: "Get a message batch",
				Response: httpapi.JSON[anthropic.MessageBatch](), Handle: handleMessageBatch(respondWithMessageBatch),
			},
			{
				Method:   http.MethodPost,
				Path:     anthropic.Path + "/{id}/cancel",
				Name:     "cancelMessageBatch",
				Summary:  "Cancel a message batch, keeping its finished rows",
				Params:   []httpapi.Param{forceParam},
				Response: httpapi.JSON[anthropic.MessageBatch](),
				Handle:   handleMessageBatch(cancelMessageBatch),
			},
			{
				Method:   http.MethodDelete,
				Path:     anthropic.Path + "/{id}",
				Name:     "deleteMessageBatch",
				Summary:  "Delete an ended message batch and its data",
				Response: httpapi.JSON[anthropic.DeletedMessageBatch](),
				Handle:   handleMessageBatch(deleteMessageBatch),
			},
			{
				Method:   http.MethodGet,
				Path:     anthropic.Path + "/{id}/results",
				Name:     "getMessageResults",
				Summary:  "Download an ended message batch's results, in input order",
				Params:   []httpapi.Param{httpapi.RangeParam},
				Response: httpapi.Media[anthropic.MessageResult](httpapi.MediaJSONL),
				Handle:   handleMessageBatch(h.getMessageResults),
			},
		},
	}
}

const defaultAnthropicVersion = "2023-06-01"

// messageBatchCreation describes the body of createMessageBatch, which ingest reads.
type messageBatchCreation struct {
	Requests []struct {
		CustomID string         `json:"custom_id"`
		Params   jsontext.Value `json:"params"`
	} `json:"requests"`
}

func createMessageBatch(c *httpapi.RequestContext) error {
	var betas []string
	for _, beta := range c.HTTP.Request().Header.PeekAll("Anthropic-Beta") {
		betas = append(betas, string(beta))
	}
	headers := &api.AnthropicHeaders{
		Version: cmp.Or(c.AnthropicVersion(), defaultAnthropicVersion),
		Beta:    strings.Join(betas, ","),
	}
	request := &api.CreateBatchRequest{Idempotency: c.Idempotency(), Anthropic: headers}
	created, err := c.InvokeWithBody(api.CreateBatch, request, c.OpenInput())
	if err != nil {
		return err
	}
	return respondWithMessageBatch(c, created)
}

func listMessageBatches(c *httpapi.RequestContext) error {
	limit, err := c.QueryInt("limit")
	if err != nil {
		return err
	}
	page, err := c.Invoke(api.ListBatches, api.ListBatchesRequest{
		After: anthropic.BatchID(c.HTTP.Query("after_id")), Before: anthropic.BatchID(c.HTTP.Query("before_id")),
		Limit: limit, Endpoint: endpoint.Messages,
	})
	if err != nil {
		return err
	}
	return c.Respond(anthropic.NewMessageBatchList(page, getResultsBaseURL(c)), nil)
}

// handleMessageBatch responds with 404 for a batch whose endpoint is not endpoint.Messages.
func handleMessageBatch(handle func(*httpapi.RequestContext, *api.Batch) error) httpapi.Handler {
	return func(c *httpapi.RequestContext) error {
		found, err := c.Invoke(api.GetBatch, api.ByID{ID: getBatchID(c)})
		if err != nil && api.AsError(err).Status != http.StatusNotFound {
			return err
		}
		if err != nil || found.Endpoint != endpoint.Messages {
			return api.NotFound("message batch", c.ID())
		}
		err = handle(c, found)
		// Anthropic's API returns 400 for a batch in the wrong state.
		if apiError, ok := errors.AsType[*api.Error](err); ok && apiError.Status == http.StatusConflict {
			apiError.Status = http.StatusBadRequest
		}
		return err
	}
}

func respondWithMessageBatch(c *httpapi.RequestContext, b *api.Batch) error {
	return c.Respond(anthropic.NewMessageBatch(b, getResultsBaseURL(c)), nil)
}

// getResultsBaseURL returns the base of results_url. Without public_url it is empty for the official SDKs: they
// append a relative URL to their own base URL, which is correct even behind a proxy that reports no path prefix.
func getResultsBaseURL(c *httpapi.RequestContext) string {
	if c.HTTP.Get("X-Stainless-Lang") != "" {
		return c.Config.Get().PublicURL
	}
	return c.BaseURL()
}

func cancelMessageBatch(c *httpapi.RequestContext, _ *api.Batch) error {
	cancelled, err := requestCancel(c)
	if err != nil {
		return err
	}
	return respondWithMessageBatch(c, cancelled)
}

func deleteMessageBatch(c *httpapi.RequestContext, b *api.Batch) error {
	_, err := c.Invoke(api.DeleteBatch, api.ByID{ID: b.ID})
	return c.Respond(anthropic.NewDeleted(b.ID), err)
}

func (h messageHandlers) getMessageResults(c *httpapi.RequestContext, b *api.Batch) error {
	source, err := h.results.Open(c.Context, c.Caller, b.ID)
	if err != nil {
		return err
	}
	if !b.Status.HasEnded() {
		return api.Errorf(
			http.StatusConflict,
			"invalid_state",
			"The batch has not ended. /v1/batches/%s/results has the rows finished so far.",
			c.ID(),
		)
	}
	return downloadLines(c, b.Status, c.ID()+"_results", anthropic.ConvertResults(source.Results(c.Context, 1)))
}
