// Package leader elects one process for each role. The leader holds a lease, which is a KV key
// with a TTL, and renews it; the time until it stops or loses the lease is a term.
package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/syncutil"
)

const (
	// LeaseTTL is the TTL that the bucket of leases must have.
	LeaseTTL        = 6 * time.Second
	renewalInterval = time.Second
	// termTTL ends a term without renewal before the server expires its lease.
	termTTL      = LeaseTTL - renewalInterval
	restartDelay = 500 * time.Millisecond
)

// ErrLeaseLost means that another process may lead the role now.
var ErrLeaseLost = errors.New("the lease has expired")

// Elector runs the roles of one process.
type Elector struct {
	client       *natsutil.Client
	leases       *natsutil.Bucket
	processID    string
	termExpiries sync.Map // role to the time.Time at which this process's latest term expires
	statuses     statusTable
}

// NewElector returns the Elector of the process with the id processID. With an
// embedded server that process leads every role, and leases may be nil.
func NewElector(client *natsutil.Client, leases *natsutil.Bucket, processID string) *Elector {
	return &Elector{client: client, leases: leases, processID: processID}
}

// Lead runs work whenever this process holds the lease of role, until ctx is done. The context
// of work is cancelled when the lease is lost. After work returns it is restarted, so it
// recovers from an error as it does from a crash.
func (e *Elector) Lead(ctx context.Context, role string, work func(context.Context) error) {
	e.statuses.setLeader(role, false)
	defer e.statuses.remove(role)
	workAsLeader := func(ctx context.Context) error {
		e.statuses.setLeader(role, true)
		defer e.statuses.setLeader(role, false)
		return work(ctx)
	}
	for {
		var err error
		if e.client.Embedded {
			err = workAsLeader(ctx)
		} else {
			err = e.runTerm(ctx, role, workAsLeader)
		}
		if err != nil && ctx.Err() == nil {
			e.statuses.update(role, func(status *RoleStatus) { status.RestartCount++ })
			e.client.Log.Warn("restarting a role", "role", role, "error", err)
		}
		if syncutil.Sleep(ctx, restartDelay) != nil {
			return
		}
	}
}

// CheckLease returns ErrLeaseLost if this process's latest term in role has
// expired. A process that resumes from a suspension learns so before any timer fires.
func (e *Elector) CheckLease(role string) error {
	value, _ := e.termExpiries.Load(role)
	if expiresAt, hasLed := value.(time.Time); hasLed && time.Now().After(expiresAt) {
		return ErrLeaseLost
	}
	return nil
}

// runTerm acquires the lease of role, and renews it while work runs. It returns nil at once if
// another process holds the lease or NATS is unavailable.
func (e *Elector) runTerm(ctx context.Context, role string, work func(context.Context) error) error {
	expiresAt := time.Now().Add(termTTL)
	acquireCtx, cancel := context.WithDeadline(ctx, expiresAt.Add(-2*renewalInterval))
	revision, err := e.leases.Create(acquireCtx, role, []byte(e.processID))
	cancel()
	if errors.Is(err, jetstream.ErrKeyExists) || natsutil.IsTransient(err) {
		return nil
	} else if err != nil {
		return err
	}
	e.client.Log.Info("acquired a lease", "role", role)

	termCtx, endTerm := context.WithCancelCause(ctx)
	e.termExpiries.Store(role, expiresAt)
	expiryTimer := time.AfterFunc(time.Until(expiresAt), func() { endTerm(ErrLeaseLost) })
	defer expiryTimer.Stop()
	done := make(chan error, 1)
	go func() {
		defer endTerm(nil)
		done <- work(termCtx)
	}()
	for syncutil.Sleep(termCtx, renewalInterval) == nil {
		expiresAt = time.Now().Add(termTTL)
		nextRevision, err := e.leases.Update(termCtx, role, []byte(e.processID), revision)
		if err == nil {
			revision = nextRevision
			e.termExpiries.Store(role, expiresAt)
			expiryTimer.Reset(time.Until(expiresAt))
		} else if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			endTerm(ErrLeaseLost)
		}
	}
	err = <-done
	if errors.Is(context.Cause(termCtx), ErrLeaseLost) {
		err = ErrLeaseLost
	}
	e.releaseLease(context.WithoutCancel(ctx), role)
	return err
}

// releaseLease deletes the lease, so that a standby need not wait for LeaseTTL. Errors are
// ignored, because the lease expires anyway.
func (e *Elector) releaseLease(ctx context.Context, role string) {
	ctx, cancel := context.WithTimeout(ctx, renewalInterval)
	defer cancel()
	// A cancelled renewal may have been stored, so the revision is read again.
	if lease, err := e.leases.Get(ctx, role); err == nil && string(lease.Value()) == e.processID {
		_ = e.leases.Delete(ctx, role, jetstream.LastRevision(lease.Revision()))
	}
}
