package natsutil_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/natsutil/natstest"
)

var must = natstest.Must

// lossyBucket drops the reply of one Update each time that afterWrite is set.
type lossyBucket struct {
	jetstream.KeyValue
	afterWrite func(revision uint64)
}

func (b *lossyBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	revision, err := b.KeyValue.Update(ctx, key, value, revision)
	if afterWrite := b.afterWrite; afterWrite != nil {
		b.afterWrite = nil
		afterWrite(revision)
		return 0, nats.ErrTimeout
	}
	return revision, err
}

func TestUpdateWithLostReplyIsNotAConflict(t *testing.T) {
	t.Parallel()
	bucket := natstest.NewBucket(t, natstest.NewClient(t))
	lossy := &lossyBucket{KeyValue: bucket.KeyValue, afterWrite: func(uint64) {}}
	bucket.KeyValue = lossy
	revision, err := bucket.Update(t.Context(), "key", []byte("first"), 0)
	if err != nil || revision != 1 {
		t.Fatalf("Update = %d, %v, expected revision 1", revision, err)
	}

	lossy.afterWrite = func(revision uint64) {
		_, err := lossy.KeyValue.Update(t.Context(), "key", []byte("concurrent"), revision)
		must(t, err)
	}
	_, err = bucket.Update(t.Context(), "key", []byte("second"), revision)
	if !natsutil.IsTransient(err) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		t.Errorf("Update with an unknown outcome returned %v, expected a transient error", err)
	}
}
