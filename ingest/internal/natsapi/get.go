package natsapi

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/barge/barge/shared/api"
)

type getRequest struct {
	api.ByID
	api.FindBatchRequest
}

// getBatch also finds a rejected submit, which it returns as a failed batch.
func (s *server) getBatch(ctx context.Context, req *request) ([]byte, error) {
	var params getRequest
	if err := req.decode(&params); err != nil {
		return nil, err
	}
	if (params.ID == "") == (params.IdempotencyKey == "") {
		return nil, api.BadParam("id", "Give either id or idempotency_key.")
	}
	found, submittedAt, err := s.findBatch(ctx, req.caller, params)
	if err != nil || submittedAt.IsZero() || params.ID != "" {
		return encodeReply(found, err)
	}
	// The rejection is not the key's outcome if a later submit has the same key.
	isPending, err := s.hasPendingSubmit(ctx, req.caller.Workspace, params.IdempotencyKey, submittedAt)
	if err != nil {
		return nil, err
	}
	if isPending {
		return nil, api.Errorf(http.StatusNotFound, "not_found",
			"The latest submit with the idempotency key %.100q is still pending.", params.IdempotencyKey)
	}
	found, _, err = s.findBatch(ctx, req.caller, params) // such a submit may have just finished
	return encodeReply(found, err)
}

// findBatch returns a batch, or else a rejected submit with the time at which it was submitted.
func (s *server) findBatch(
	ctx context.Context, caller api.Caller, params getRequest,
) (found *api.Batch, submittedAt time.Time, err error) {
	if params.ID != "" {
		found, err = api.GetBatch.Call(ctx, s.rpc, caller, params.ByID)
	} else {
		found, err = api.FindBatch.Call(ctx, s.rpc, caller, params.FindBatchRequest)
	}
	if err == nil || api.AsError(err).Status != http.StatusNotFound {
		return found, time.Time{}, err
	}
	rejection, findErr := s.rejections.find(ctx, caller.Workspace, params)
	if rejection == nil {
		return nil, time.Time{}, cmp.Or(findErr, err)
	}
	return rejection.toAPIBatch(), rejection.SubmittedAt, nil
}
