package dispatch

import "time"

const (
	maxRowsPerPull    = 256
	maxRowsPerMessage = 32
	// maxExtraRows is how many rows a queue may buffer beyond its concurrency, most of them in backoff.
	maxExtraRows    = 4096
	maxWaitingBytes = 16 << 20

	startRateWindow = 50 * time.Millisecond
	// fullPrefetchRate is the number of rows in a startRateWindow from which predictStarts is not scaled down.
	fullPrefetchRate = 64
)

// startRate counts the rows that started in the last two windows. Unlike the controller's rate it drops to zero after
// a short idle time, so fast rows do not leave a deep prefetch for slow rows that follow.
type startRate struct {
	windowStart       time.Time
	current, previous int
}

func (s *startRate) add(now time.Time) {
	s.advanceWindow(now)
	s.current++
}

func (s *startRate) advanceWindow(now time.Time) {
	if age := now.Sub(s.windowStart); age >= 2*startRateWindow {
		*s = startRate{windowStart: now}
	} else if age >= startRateWindow {
		*s = startRate{windowStart: s.windowStart.Add(startRateWindow), previous: s.current}
	}
}

func (s *startRate) rowsPerWindow(now time.Time) int {
	s.advanceWindow(now)
	return max(s.current, s.previous)
}

// predictStarts returns how many rows to prefetch for the next period. It is scaled down at low rates, where NATS
// keeps up without a prefetch and each prefetched row delays a batch of higher priority.
func (s *startRate) predictStarts(now time.Time, period time.Duration) int {
	rate := s.rowsPerWindow(now)
	return min(int(time.Duration(rate)*period/startRateWindow), rate*rate/fullPrefetchRate)
}

// rowsPerMessage returns about the number of rows that start in 3 ms. With a fast upstream, a message costs NATS more
// than a row costs the rest of Barge. With a slow one each row gets its own message, because a row can be requeued
// only after the other rows of its message have ended.
func (s *startRate) rowsPerMessage(now time.Time) int {
	return min(max(s.rowsPerWindow(now)/16, 1), maxRowsPerMessage)
}

// recordArrival records that messageCount messages have delivered received.
func (q *upstreamQueue) recordArrival(received []receivedRow, messageCount int) {
	q.oversizeMessageRows = 0
	if rowCount := len(received) / messageCount; rowCount > q.lastDemand.RowsPerMessage {
		q.oversizeMessageRows = rowCount
	}
	q.idleSlotSince = time.Time{}
}

func (q *upstreamQueue) remainingRowCapacity() int {
	return 2*q.maxConcurrency + maxExtraRows - q.bufferedRows
}

// countRowsForCalls returns how many rows fill callCount calls. If rows share calls, it adds those of the next
// spareCallCount calls, which must be full as soon as a slot or a rate limit allows them.
func (q *upstreamQueue) countRowsForCalls(callCount int) int {
	const spareCallCount = 2
	return callCount*q.rowsPerCall + spareCallCount*(q.rowsPerCall-1)
}

// prefetchCount returns how many rows to pull for q: enough for its free slots and the next few milliseconds. It is
// kept low because the producer's priorities no longer apply to a buffered row.
func (e *Engine) prefetchCount(q *upstreamQueue, now time.Time) int {
	isFull := q.bufferedBytes >= minQueueBytes && q.getFreeBytes() <= 0 || q.waitingBytes >= maxWaitingBytes
	if isFull || e.storageFailure != nil || q.maxConcurrency == 0 || !q.hasOtherWork || !q.isActive() {
		return 0
	}
	lookahead := 1 + q.startRate.predictStarts(now, startRateWindow/2)
	targetRows := lookahead + q.countRowsForCalls(q.freeSlots(now))
	if q.fallbackTarget != nil && q.fallbackTarget != q {
		targetRows += q.fallbackTarget.countRowsForCalls(q.fallbackTarget.freeSlots(now))
	}
	waitingRows := q.waitingRows - q.pinnedRows
	deficit := min(targetRows-waitingRows, q.remainingRowCapacity())
	isTooSmallToPull := deficit < min(lookahead/2, maxRowsPerPull) && waitingRows > lookahead/2
	if deficit <= 0 || isTooSmallToPull {
		return 0
	}
	return min(deficit, maxRowsPerPull)
}
