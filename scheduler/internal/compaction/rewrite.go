package compaction

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

var errSnapshotInProgress = errors.New("a snapshot of the stream is in progress")

// rewriteBlock drops the removed messages from b's file. The stream's reads and
// writes wait for it. A crash leaves either the old file or the new one.
func (s *store) rewriteBlock(b *block) error {
	s.indexLock.Lock()
	defer s.indexLock.Unlock()
	s.lock.Lock()
	defer s.lock.Unlock()

	b.lock.RLock()
	isRemoved := *b.isClosed
	isEmpty := *b.liveCount == 0
	lastSequence := atomic.LoadUint64(b.lastSequence)
	isTailRemoved := b.removedSequences.Exists(lastSequence)
	b.lock.RUnlock()
	switch {
	case isRemoved || s.isClosed.Load() || *s.isClosing:
		return nil
	case *s.writeError != nil:
		return *s.writeError
	case *s.snapshotCount > 0:
		return errSnapshotInProgress
	}

	// Recovery trusts index.db if the last block still ends with the same
	// record. Dropping tombstones can make that true of an outdated index.db.
	if err := os.RemoveAll(s.getPath("index.db")); err != nil {
		return err
	}
	*s.changeCount++
	if !isEmpty && isTailRemoved && lastSequence == s.state.LastSeq {
		if err := s.preserveLastSequence(b); err != nil {
			return err
		}
	}

	b.lock.Lock()
	defer b.lock.Unlock()
	if isEmpty {
		return removeEmptyBlock(s.pointer, b.pointer)
	}
	clear(b.lastChecksum[:])
	return compactBlock(b.pointer)
}

// preserveLastSequence prepares to drop the stream's last message from b.
// Recovery derives the last sequence from the blocks, so a tombstone in a later
// block must record it, or a restart would reuse sequences. NATS also cannot
// append to a block whose last message was dropped.
func (s *store) preserveLastSequence(b *block) error {
	if s.lastBlock.UnsafePointer() == b.pointer {
		if _, err := startNewBlock(s.pointer); err != nil {
			return fmt.Errorf("start a new block: %w", err)
		}
	}
	return writeTombstone(s.pointer, s.state.LastSeq, s.state.LastTime.UnixNano())
}
