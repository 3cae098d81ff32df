package webhook

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/barge/barge/notifier/internal/deliveryqueue"
	"github.com/barge/barge/notifier/internal/secret"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/offsetstore"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
	"github.com/barge/barge/shared/telemetry"
)

const (
	cursorInterval  = time.Second
	storeTimeout    = 5 * time.Second
	storeRetryDelay = time.Second
)

type sender struct {
	bucket           jetstream.KeyValue // of deliveries, for watches and revisions
	deliveries       store.Table[delivery]
	config           *config.Live
	telemetry        telemetry.Service
	log              *slog.Logger
	secrets          *secret.Store
	poster           *httpPoster
	queue            *deliveryqueue.Queue
	fail             context.CancelCauseFunc
	pendingRevisions map[string]uint64 // of each pending delivery, by key
	warningLimiter   rate.Sometimes    // bounds the log lines that a failing receiver causes
}

// RunSender attempts the pending deliveries, until ctx is processed or a NATS operation fails. Its
// offset stays before the oldest pending delivery, so a restart reads few finished ones.
func RunSender(ctx context.Context, b *bus.Bus, cfg *config.Live, service telemetry.Service, log *slog.Logger) error {
	cursor, err := offsetstore.Open(ctx, b, "sender")
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	s := &sender{
		bucket:           b.Recent,
		deliveries:       newDeliveryTable(b),
		config:           cfg,
		telemetry:        service,
		log:              log,
		secrets:          secret.NewStore(b.State, cfg),
		poster:           newHTTPPoster(cfg),
		queue:            deliveryqueue.New(ctx),
		fail:             fail,
		pendingRevisions: map[string]uint64{},
		warningLimiter:   rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}
	defer s.poster.close()
	for _, outcome := range []string{outcomeDelivered, outcomeFailed, outcomeGivenUp} {
		s.countAttempts(0, outcome)
	}
	var watcher sync.WaitGroup
	watcher.Go(func() { fail(s.watchDeliveries(ctx, cursor)) })
	fail(cursor.RunAutoCommit(ctx))
	watcher.Wait()
	s.queue.Wait()
	return context.Cause(ctx)
}

func (s *sender) watchDeliveries(ctx context.Context, cursor *offsetstore.Cursor) error {
	lastRevision := cursor.Initial.Sequence
	watcher, err := s.bucket.Watch(
		ctx,
		tableName+".>",
		jetstream.IncludeHistory(),
		jetstream.ResumeFromRevision(lastRevision+1),
	)
	if err != nil {
		return fmt.Errorf("watch the deliveries: %w", err)
	}
	ticker := time.NewTicker(cursorInterval)
	defer ticker.Stop()
	for {
		select {
		case entry, isOpen := <-watcher.Updates():
			if !isOpen { // the channel is also closed after ctx is done
				return errors.New("the watch on deliveries ended")
			}
			if entry != nil {
				s.scheduleDelivery(ctx, entry)
				lastRevision = entry.Revision()
			}
		case <-ticker.C:
			processed := lastRevision
			for _, revision := range s.pendingRevisions {
				processed = min(processed, revision-1)
			}
			cursor.Advance(processed)
		}
	}
}

func (s *sender) scheduleDelivery(ctx context.Context, entry jetstream.KeyValueEntry) {
	key := entry.Key()
	revision := entry.Revision()
	delete(s.pendingRevisions, key)
	var d delivery
	if err := json.Unmarshal(entry.Value(), &d); err != nil {
		s.log.Error("skipping an undecodable delivery", "key", key, "error", err)
	}
	if d.Status != api.DeliveryPending {
		return
	}
	s.pendingRevisions[key] = revision
	job := deliveryqueue.Job{
		Owner:   d.Workspace,
		URL:     cmp.Or(d.resolveURL(s.config.Get()), &url.URL{Host: "none"}),
		BatchID: d.BatchID,
		DueAt:   d.NextAttemptAt,
	}
	if d.GlobalURLHash != "" {
		job.Owner = ""
	}
	job.Attempt = func() deliveryqueue.Outcome {
		outcome, err := s.attemptDelivery(ctx, key, revision)
		if err != nil {
			s.fail(err)
		}
		return outcome
	}
	s.queue.Add(key, job)
}

// attemptDelivery posts the delivery key and stores the attempt. It does nothing if the record
// is no longer at revision, because the newer revision is scheduled separately.
func (s *sender) attemptDelivery(
	ctx context.Context, key string, revision uint64,
) (outcome deliveryqueue.Outcome, err error) {
	entry, err := s.bucket.Get(ctx, key)
	if err != nil || entry.Revision() != revision {
		return outcome, err
	}
	var d delivery
	if err := json.Unmarshal(entry.Value(), &d); err != nil {
		return outcome, err
	}
	keyring, err := s.secrets.Get(ctx, d.signingWorkspace())
	if err != nil {
		return outcome, err
	}
	target := d.resolveURL(s.config.Get())
	ctx = telemetry.RestoreContext(ctx, d.Trace)
	attempt := s.postInSpan(ctx, &d, target, keyring)
	failed := attempt.Error != nil
	if failed && ctx.Err() != nil { // a shutdown, not a failure of the receiver
		return outcome, ctx.Err()
	}
	updated, err := s.storeAttempt(ctx, &d, attempt)
	if !failed {
		s.countAttempts(1, outcomeDelivered)
	} else if err == nil {
		log := s.log.With("batch", d.BatchID, "event", d.Type, "receiver", formatOrigin(target), "error", *attempt.Error)
		if updated.Status == api.DeliveryFailed {
			s.countAttempts(1, outcomeGivenUp)
			log.ErrorContext(ctx, "a webhook failed and will not be retried")
		} else {
			s.countAttempts(1, outcomeFailed)
			s.warningLimiter.Do(func() { log.WarnContext(ctx, "a webhook failed and will be retried") })
		}
	}
	return deliveryqueue.Outcome{IsFailure: failed, RetryAfter: attempt.retryAfter}, err
}

// storeAttempt retries while the write fails, as on a full disk. Restarting the sender instead
// would send the receiver the same event repeatedly.
func (s *sender) storeAttempt(ctx context.Context, d *delivery, attempt attemptResult) (*delivery, error) {
	for {
		// The write ignores a shutdown, so that a completed attempt is not repeated.
		writeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		updated, err := s.deliveries.Update(writeCtx, d.key(), func(stored *delivery) error {
			stored.recordAttempt(attempt, d.Round, time.Now())
			return nil
		})
		cancel()
		if err == nil || errors.Is(err, store.ErrNotFound) || syncutil.Sleep(ctx, storeRetryDelay) != nil {
			return updated, err
		}
	}
}
