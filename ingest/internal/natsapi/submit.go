package natsapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/barge/barge/internal/natsserver/accounts"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/retry"
	"github.com/barge/barge/shared/syncutil"
)

const (
	initialRetryDelay = 100 * time.Millisecond
	maxRetryDelay     = 30 * time.Second
	// maxInternalErrors is the delivery count at which an internal error rejects a submit, after about ten
	// minutes. Otherwise the submit would occupy one of maxConcurrentSubmits slots indefinitely.
	maxInternalErrors = 30
)

// handleSubmit acks a durable submit once it is a stored batch or a stored rejection.
// Every step is idempotent, so a lost ack or nak only costs a redelivery.
func (s *server) handleSubmit(ctx context.Context, msg *nats.Msg) {
	delivery, err := msg.Metadata()
	if err != nil {
		return // not from JetStream
	}
	renewalCtx, stopRenewal := context.WithCancel(ctx)
	defer stopRenewal()
	go func() {
		for syncutil.Sleep(renewalCtx, s.config.Get().Execution.AckWait/3) == nil {
			_ = msg.InProgress()
		}
	}()
	if err := s.processSubmit(ctx, msg, delivery); err != nil {
		workspace := accounts.ParseSender(msg.Subject).Workspace
		s.log.Warn("a durable submit will be tried again", "workspace", workspace, "error", err)
		_ = msg.NakWithDelay(retry.Delay(int(delivery.NumDelivered), initialRetryDelay, maxRetryDelay))
		return
	}
	_ = msg.Ack()
}

func (s *server) processSubmit(ctx context.Context, msg *nats.Msg, delivery *nats.MsgMetadata) error {
	sender := accounts.ParseSender(msg.Subject)
	id := deriveSubmitID(delivery)
	header := canonicalizeHeader(msg.Header)
	key := cmp.Or(getSubmitKey(header), id)
	header.Set(idempotencyHeader, key)

	// A stored rejection is final, even if the current configuration would accept the submit.
	rejection, err := s.rejections.find(ctx, sender.Workspace, getRequest{ID: id})
	if err != nil {
		return err
	}
	if rejection == nil {
		_, err = s.authenticateAndHandle(ctx, id, msg.Subject, header, msg.Data, s.createBatch)
		if err == nil || isTransient(api.AsError(err), delivery.NumDelivered) {
			return err
		}
		if err := waitForDuplicateExpiry(ctx, header); err != nil {
			return err
		}
		rejection = &rejectedSubmit{
			ID: id, Workspace: sender.Workspace, Key: sender.Key, IdempotencyKey: key,
			Reason: api.AsError(err), SubmittedAt: delivery.Timestamp, RejectedAt: time.Now(),
		}
	}
	if err := s.rejections.store(ctx, rejection); err != nil {
		return err
	}
	return s.events.Publish(ctx, events.NewRejected(sender.Workspace, id, key, rejection.Reason, rejection.RejectedAt))
}

// isTransient reports whether failure is a server error for which the submit should be redelivered.
func isTransient(failure *api.Error, deliveryCount uint64) bool {
	if failure.Status == http.StatusInternalServerError {
		return deliveryCount < maxInternalErrors && failure.Code != panics.Code
	}
	return failure.Status > http.StatusInternalServerError
}

// deriveSubmitID returns the same id for every delivery of a message. It is the id of its
// rejection, and its idempotency key if the sender gave none.
func deriveSubmitID(delivery *nats.MsgMetadata) string {
	var id ulid.ULID
	sum := sha256.Sum256(fmt.Append(nil, delivery.Stream, " ", delivery.Sequence.Stream, delivery.Timestamp.UnixNano()))
	_ = id.SetTime(ulid.Timestamp(delivery.Timestamp)) // it fails past the year 10889
	_ = id.SetEntropy(sum[:10])
	return string(ids.Batch) + strings.ToLower(id.String())
}
