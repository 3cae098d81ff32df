// Package offsetstore stores a consumer's offset in a stream. The offset is committed
// periodically, so handling the messages after it must be idempotent.
package offsetstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/syncutil"
)

const (
	commitInterval     = 2 * time.Second
	finalCommitTimeout = time.Second
)

// EventPublisher names the offset in BARGE_RECORDS up to which events are published.
const EventPublisher = "announcer"

// Offset is a committed position in a stream.
type Offset struct {
	Sequence uint64    `json:"sequence"` // the last processed sequence
	SavedAt  time.Time `json:"saved_at,omitzero"`
}

// Cursor tracks the offset of one consumer.
type Cursor struct {
	// Initial is the offset that the previous leader committed.
	Initial Offset

	offsets   store.Table[Offset]
	name      string
	processed atomic.Uint64
}

// Open returns the Cursor stored under name. A new name starts at sequence 0.
func Open(ctx context.Context, b *bus.Bus, name string) (*Cursor, error) {
	cursor := &Cursor{offsets: store.NewTable[Offset](b.State, "bookmark"), name: name}
	offset, err := cursor.offsets.Get(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return cursor, nil
	} else if err != nil {
		return nil, err
	}
	cursor.Initial = *offset
	return cursor, nil
}

// Advance marks every message up to sequence as processed.
func (c *Cursor) Advance(sequence uint64) { c.processed.Store(sequence) }

// RunAutoCommit commits the processed sequence every commitInterval, and once more when ctx is
// done.
func (c *Cursor) RunAutoCommit(ctx context.Context) error {
	committed := c.Initial.Sequence
	for syncutil.Sleep(ctx, commitInterval) == nil {
		if processed := c.processed.Load(); processed > committed {
			if err := c.commit(ctx, processed); err != nil {
				return err
			}
			committed = processed
		}
	}
	if processed := c.processed.Load(); processed > committed {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalCommitTimeout)
		defer cancel()
		return c.commit(ctx, processed)
	}
	return nil
}

func (c *Cursor) commit(ctx context.Context, sequence uint64) error {
	offset := Offset{Sequence: sequence, SavedAt: time.Now()}
	_, err := c.offsets.Update(ctx, c.name, func(stored *Offset) error {
		if sequence > stored.Sequence { // a newer leader may have committed a higher sequence
			*stored = offset
		}
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return c.offsets.Create(ctx, c.name, &offset)
	}
	return err
}
