package handler

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/store"
)

// replayWindow exceeds the SDKs' timeout of ten minutes, after which they retry.
const replayWindow = 15 * time.Minute

// idempotencyRecord maps an idempotency key to the id of the object that it created. It is stored before that
// object, so a request repeated after a crash finishes the work under the same id.
type idempotencyRecord struct {
	ID          string `json:"id"`
	RequestHash string `json:"request"`
}

// deduplicator detects a repeated request to create a batch or a file: by its idempotency key, or else, if an SDK
// marks it as a retry, by its fingerprint.
type deduplicator struct {
	records store.Table[idempotencyRecord]
	catalog *store.Catalog
	// locks are striped by fingerprint. A retry takes the write lock, so that it waits for an original that is still
	// in progress. Originals take the read lock, and do not wait for each other.
	locks [256]sync.RWMutex
}

func newDeduplicator(bucket jetstream.KeyValue, catalog *store.Catalog) *deduplicator {
	return &deduplicator{records: store.NewTable[idempotencyRecord](bucket, "claim"), catalog: catalog}
}

// creation is one request to create a batch or a file, which may repeat an earlier one.
type creation struct {
	kind        ids.Kind
	caller      api.Caller
	idempotency api.Idempotency
	requestHash string
}

// newCreation returns the creation of a request whose content is identified by requestParts.
func newCreation(kind ids.Kind, caller api.Caller, idempotency api.Idempotency, requestParts ...string) creation {
	return creation{kind: kind, caller: caller, idempotency: idempotency, requestHash: hashParts(requestParts...)}
}

// getFingerprint returns the hash that the created record stores. Unlike requestHash, it depends on the API key.
func (c creation) getFingerprint() string {
	return hashParts(c.caller.Workspace, c.caller.Key, c.requestHash)
}

// hashParts returns a hash that depends on the boundaries between parts, and is valid in a NATS subject.
func hashParts(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func formatHash(hasher *xxh3.Hasher) string {
	sum := hasher.Sum128().Bytes()
	return string(sum[:])
}

func getIdempotencyRecordID(kind ids.Kind, workspace, key string) string {
	return hashParts(string(kind), workspace, key)
}

// lock orders c after the original that it may repeat. Call unlock once the object is stored.
func (d *deduplicator) lock(c creation) (unlock func()) {
	lock := &d.locks[xxh3.HashString(c.getFingerprint())%uint64(len(d.locks))]
	if c.idempotency.Retried {
		lock.Lock()
		return lock.Unlock
	}
	lock.RLock()
	return lock.RUnlock
}

// findRecord returns store.ErrNotFound if workspace has not used key for an object of kind.
func (d *deduplicator) findRecord(
	ctx context.Context, kind ids.Kind, workspace, key string,
) (*idempotencyRecord, error) {
	return d.records.Get(ctx, getIdempotencyRecordID(kind, workspace, key))
}

// findExistingID returns the id that was assigned to the request that c repeats, or "".
func (d *deduplicator) findExistingID(ctx context.Context, c creation) (string, error) {
	if c.idempotency.IdempotencyKey == "" {
		return d.findByFingerprint(ctx, c)
	}
	record, err := d.findRecord(ctx, c.kind, c.caller.Workspace, c.idempotency.IdempotencyKey)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case record.RequestHash != c.requestHash:
		return "", api.Errorf(http.StatusConflict, "idempotency_key_reused",
			"This Idempotency-Key was used for a different request, which created %s.", record.ID)
	}
	return record.ID, nil
}

// findByFingerprint returns the newest id within replayWindow that has c's fingerprint. It returns "" if there is
// none, or if c is not marked as a retry.
func (d *deduplicator) findByFingerprint(ctx context.Context, c creation) (string, error) {
	if !c.idempotency.Retried {
		return "", nil
	}
	if err := d.catalog.Sync(ctx); err != nil {
		return "", err
	}
	expected := c.getFingerprint()
	for id, fingerprint := range d.listFingerprints(c.kind) {
		if createdAt, _ := c.kind.Time(id); time.Since(createdAt) > replayWindow {
			break
		}
		if fingerprint == expected {
			return id, nil
		}
	}
	return "", nil
}

// listFingerprints yields the id and fingerprint of each object of kind, newest first.
func (d *deduplicator) listFingerprints(kind ids.Kind) iter.Seq2[string, string] {
	return func(yield func(id, fingerprint string) bool) {
		if kind == ids.File {
			d.catalog.Files(store.NewestFirst, "")(func(f *batch.File) bool { return yield(f.ID, f.Fingerprint) })
		} else {
			d.catalog.Batches(store.NewestFirst, "")(func(b *store.BatchEntry) bool { return yield(b.ID, b.Fingerprint) })
		}
	}
}

// reserveID returns the id under which to store c's object. Call it once the request is known to be valid, so that
// a rejection does not consume the idempotency key.
func (d *deduplicator) reserveID(ctx context.Context, c creation) (string, error) {
	id := c.kind.New()
	if c.idempotency.IdempotencyKey == "" {
		return id, nil
	}
	recordID := getIdempotencyRecordID(c.kind, c.caller.Workspace, c.idempotency.IdempotencyKey)
	err := d.records.Create(ctx, recordID, &idempotencyRecord{ID: id, RequestHash: c.requestHash})
	if errors.Is(err, store.ErrExists) {
		return d.findExistingID(ctx, c)
	}
	return id, err
}
