package process

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/keystore"
	"github.com/barge/barge/shared/syncutil"
)

// keyCheckInterval bounds the delay of an expiry after a step of the clock, and of a retry.
const keyCheckInterval = 500 * time.Millisecond

// startKeys applies the stored keys, now and at each change or expiry.
func (p *Process) startKeys(ctx context.Context) error {
	if p.embeddedStore != nil && p.natsURL == "" && p.listener == nil { // no client can create a key
		if _, err := p.env.Bus.JS.Stream(ctx, keystore.StreamName); errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
	}
	store, err := keystore.Open(ctx, p.env.Bus)
	if err != nil {
		return err
	}
	snapshot, err := store.Read(ctx)
	if err != nil {
		return err
	}
	keys := snapshot.ListKeys()
	if err := p.ensureSubmitStreams(ctx, p.config.Get().WithStoredKeys(keys, time.Now())); err != nil {
		return err
	}
	p.updateConfig(func() { p.storedKeys = keys })
	p.addCleanup(startBackgroundTask(ctx, func(ctx context.Context) { p.followKeys(ctx, store, snapshot) }))
	p.addCleanup(startBackgroundTask(ctx, p.expireKeys))
	return nil
}

func (p *Process) followKeys(ctx context.Context, store *keystore.Store, snapshot *keystore.Snapshot) {
	for {
		err := store.Follow(ctx, snapshot, func() { p.applyStoredKeys(ctx, snapshot.ListKeys()) })
		if syncutil.Sleep(ctx, keyCheckInterval) != nil {
			return
		}
		p.log.Warn("cannot follow the stored keys; will retry", "error", err)
	}
}

func (p *Process) applyStoredKeys(ctx context.Context, keys []config.StoredKey) {
	known := p.config.Get().Workspaces
	added := slices.DeleteFunc(slices.Clone(keys), func(key config.StoredKey) bool { return known[key.Workspace] != nil })
	// Only an embedded server lets a stored key submit.
	if p.embeddedStore != nil {
		if err := p.ensureSubmitStreams(ctx, new(config.Config).WithStoredKeys(added, time.Now())); err != nil {
			p.log.Error("a new workspace accepts no durable submits until the next start", "error", err)
		}
	}
	p.updateConfig(func() { p.storedKeys = keys })
}

// expireKeys applies each expiry until ctx ends.
func (p *Process) expireKeys(ctx context.Context) {
	for {
		p.configMutex.Lock()
		expiry := p.nextKeyExpiry
		p.configMutex.Unlock()
		var timer <-chan time.Time
		if !expiry.IsZero() {
			timer = time.After(min(time.Until(expiry), keyCheckInterval))
		}
		select {
		case <-timer:
			if !time.Now().Before(expiry) {
				p.updateConfig(func() {})
			}
		case <-p.keysChanged:
		case <-ctx.Done():
			return
		}
	}
}
