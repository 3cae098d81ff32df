// Package webhook delivers events to URLs.
//
// The dispatcher stores one delivery record for each event and URL. The sender watches those
// records and attempts the pending ones. A record becomes "delivered" only after a 2xx
// response, so a crash can repeat a request but never lose one.
package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/events"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/retry"
	"github.com/barge/barge/shared/store"
)

const (
	initialRetryDelay = 2 * time.Second
	maxRetryDelay     = 4 * time.Hour
	retryTimeout      = 72 * time.Hour
	maxStoredAttempts = 50

	tableName               = "delivery"
	deliveryIDKind ids.Kind = "dlv_"
)

// delivery is one event for one URL. Its record expires bus.RecentTTL after its last change.
type delivery struct {
	ID        string      `json:"id"`
	BatchID   string      `json:"batch"`
	Workspace string      `json:"workspace"`
	EventID   string      `json:"event_id"`
	Type      events.Type `json:"type"`
	Body      string      `json:"body"`
	Trace     string      `json:"trace,omitzero"` // the batch's span
	// Exactly one of BatchURL and GlobalURLHash is set. A URL of webhooks.urls may contain the
	// operator's token, so only its hash is stored.
	BatchURL      string `json:"own_url,omitzero"`
	GlobalURLHash string `json:"global,omitzero"`

	Status    api.DeliveryStatus    `json:"status"`
	Attempts  []api.DeliveryAttempt `json:"attempts,omitzero"`
	CreatedAt time.Time             `json:"created_at"`
	// Round is 1 for the attempts that follow the event, and increases with each resend.
	Round         int       `json:"round"`
	FailureCount  int       `json:"failures,omitzero"` // in this round
	NextAttemptAt time.Time `json:"next_at,omitzero"`
	RetryDeadline time.Time `json:"give_up_at"`
}

func newDeliveryTable(b *bus.Bus) store.Table[delivery] {
	return store.NewTable[delivery](b.Recent, tableName)
}

// key depends only on the event and the URL, so that a repeated dispatch stores no duplicate.
func (d *delivery) key() string {
	return d.BatchID + "." + d.EventID + "." + hashURL(d.BatchURL+d.GlobalURLHash)
}

func hashURL(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// resolveURL returns the delivery's URL, or nil if it was removed from webhooks.urls.
func (d *delivery) resolveURL(cfg *config.Config) *url.URL {
	text := d.BatchURL
	for _, global := range cfg.Webhooks.URLs {
		if d.GlobalURLHash == hashURL(global) {
			text = global
		}
	}
	if parsed, err := url.Parse(text); err == nil && parsed.Host != "" {
		return parsed
	}
	return nil
}

// formatOrigin returns the scheme and host of target, which contain no token.
func formatOrigin(target *url.URL) string {
	if target == nil {
		return ""
	}
	return target.Scheme + "://" + target.Host
}

// signingWorkspace returns the workspace whose secret signs the delivery.
func (d *delivery) signingWorkspace() string {
	if d.GlobalURLHash != "" {
		return config.DefaultWorkspace
	}
	return d.Workspace
}

func (d *delivery) beginRound(now time.Time) {
	d.Round++
	d.Status = api.DeliveryPending
	d.FailureCount = 0
	d.NextAttemptAt = now
	d.RetryDeadline = now.Add(retryTimeout)
}

// recordAttempt appends attempt, which started in round, and updates Status and NextAttemptAt.
func (d *delivery) recordAttempt(attempt attemptResult, round int, now time.Time) {
	d.Attempts = append(d.Attempts[max(0, len(d.Attempts)+1-maxStoredAttempts):], attempt.DeliveryAttempt)
	switch {
	case round != d.Round, d.Status != api.DeliveryPending: // a resend or another leader changed d meanwhile
	case attempt.Error == nil:
		d.Status = api.DeliveryDelivered
		d.NextAttemptAt = time.Time{}
	case attempt.isGone(), !now.Before(d.RetryDeadline):
		d.Status = api.DeliveryFailed
		d.NextAttemptAt = time.Time{}
	default:
		d.FailureCount++
		delay := retry.Delay(d.FailureCount, initialRetryDelay, maxRetryDelay)
		delay = max(delay-rand.N(delay/4), attempt.retryAfter) //nolint:gosec // jitter
		d.NextAttemptAt = now.Add(min(delay, d.RetryDeadline.Sub(now)))
	}
}
