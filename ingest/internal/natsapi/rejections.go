package natsapi

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/store"
)

// rejectedSubmit is the stored record of a durable submit that did not become a batch.
type rejectedSubmit struct {
	ID             string     `json:"id"` // in the format of a batch id, for its event
	Workspace      string     `json:"workspace"`
	Key            string     `json:"key"`
	IdempotencyKey string     `json:"idempotency_key"`
	Reason         *api.Error `json:"reason"`
	SubmittedAt    time.Time  `json:"submitted_at"`
	RejectedAt     time.Time  `json:"refused_at"`
}

// toAPIBatch returns the rejection as a failed batch without rows.
func (r *rejectedSubmit) toAPIBatch() *api.Batch {
	record := &batch.Record{
		ID:        r.ID,
		Workspace: r.Workspace,
		Key:       r.Key,
		Status:    batch.Failed,
		CreatedAt: r.SubmittedAt,
		EndedAt:   r.RejectedAt,
	}
	object := api.NewBatch(record)
	param := api.OrNull(r.Reason.Param)
	object.InProgressAt = nil
	problems := r.Reason.Problems
	if len(problems) == 0 {
		problems = []rows.Problem{{Code: r.Reason.Code, Message: r.Reason.Message}}
	}
	object.Errors.Data = make([]api.BatchError, len(problems))
	for i, problem := range problems {
		object.Errors.Data[i] = api.BatchError{
			Code:    problem.Code,
			Message: problem.Message,
			Param:   param,
			Line:    api.OrNull(problem.Line),
		}
	}
	return object
}

// rejectionStore stores rejected submits, with the same TTL as idempotency keys.
type rejectionStore struct{ byID, byKey store.Table[rejectedSubmit] }

func newRejectionStore(b *bus.Bus) rejectionStore {
	return rejectionStore{
		byID:  store.NewTable[rejectedSubmit](b.Recent, "refusal"),
		byKey: store.NewTable[rejectedSubmit](b.Recent, "refused-key"),
	}
}

// getScopedID returns a record id for a caller's text within workspace that is valid in a NATS subject.
func getScopedID(workspace, text string) string {
	sum := sha256.Sum256([]byte(workspace + " " + text))
	return hex.EncodeToString(sum[:16])
}

// find returns nil if the workspace has no such rejection.
func (r rejectionStore) find(ctx context.Context, workspace string, params getRequest) (*rejectedSubmit, error) {
	table := r.byID
	name := params.ID
	if name == "" {
		table = r.byKey
		name = params.IdempotencyKey
	}
	found, err := table.Get(ctx, getScopedID(workspace, name))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil //nolint:nilnil // absence is not an error
	}
	return found, err
}

// store is idempotent. Of the rejections with one idempotency key, it retains
// the one that was submitted last.
func (r rejectionStore) store(ctx context.Context, rejection *rejectedSubmit) error {
	err := r.byID.Create(ctx, getScopedID(rejection.Workspace, rejection.ID), rejection)
	if err != nil && !errors.Is(err, store.ErrExists) {
		return err
	}
	name := getScopedID(rejection.Workspace, rejection.IdempotencyKey)
	err = r.byKey.Create(ctx, name, rejection)
	if errors.Is(err, store.ErrExists) {
		_, err = r.byKey.Update(ctx, name, func(stored *rejectedSubmit) error {
			if stored.SubmittedAt.Before(rejection.SubmittedAt) {
				*stored = *rejection
			}
			return nil
		})
	}
	return err
}
