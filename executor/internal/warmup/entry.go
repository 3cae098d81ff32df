package warmup

import "time"

const (
	// entryLifetime is a provider's shortest, 5 minutes, less the time that a request may take to reach its cache.
	entryLifetime = 270 * time.Second
	// An entry is readable once its writer's response begins, which a call without a stream does not show. A further
	// writer therefore starts after firstWriterDelay, which doubles up to maxWriterDelay.
	firstWriterDelay = 10 * time.Second
	maxWriterDelay   = 4 * time.Minute
	// maxFailedWriters is the number of consecutive failed writers after which rows stop waiting for one.
	maxFailedWriters = 3
)

// entry is the presumed state of one prefix in the provider's cache.
type entry struct {
	prefix       uint64
	pendingCount int // buffered rows with the prefix that are neither in flight nor answered
	writerCount  int // calls in flight that were to write it
	failedCount  int // consecutive writers
	isWritten    bool
	lastUseAt    time.Time // the start of the latest call with its marker
}

func (e *entry) isExpired(now time.Time) bool { return now.Sub(e.lastUseAt) >= entryLifetime }

func (e *entry) isReadable(now time.Time) bool { return e.isWritten && !e.isExpired(now) }

// getNextWriterTime returns when another row may start, while e has a writer. A further write pays only if enough
// rows remain to read it.
func (e *entry) getNextWriterTime() time.Time {
	const maxDoublings = 5
	delay := maxWriterDelay
	if e.pendingCount > e.writerCount {
		delay = min(firstWriterDelay<<min(e.writerCount-1, maxDoublings), maxWriterDelay)
	}
	return e.lastUseAt.Add(delay)
}
