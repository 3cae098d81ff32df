package packing

import "github.com/barge/barge/executor/internal/upstream"

const (
	// The first calls have TEI's default limits: 32 inputs, and about 16,384 tokens.
	initialInputs = 32
	initialBytes  = 64 << 10
	// maxBytes is below OpenAI's 300,000 tokens for all but the densest text, and below nginx's default of 1 MiB.
	maxBytes = 512 << 10
	// maxResponseBytes bounds the memory that a call's response takes.
	maxResponseBytes = 4 << 20
	// maxPendingResponseBytes bounds that of all responses which are expected or not stored yet.
	maxPendingResponseBytes = 64 << 20

	// Each failed probe doubles the successful calls before the next, up to maxProbeDelay.
	maxProbeDelay = 128
	// A probe that got no response may have crashed the server. It multiplies a delay that no success resets.
	minCrashDelay, crashDelayFactor = 64, 4

	// A call that failed only for its size adds sizeFailureScore, and a successful full one subtracts 1. The size is
	// therefore lowered while more than a third of the calls fail that way.
	sizeFailureScore, maxSizeFailureScore = 2, 4

	// The size of a call may be the cause if more than one in rowsPerInvalidVector of its rows got an invalid vector.
	rowsPerInvalidVector = 16

	// The counts of recent rows are halved at recentRowLimit. priorRowCount keeps the first bad row from ending packing.
	recentRowLimit = 512
	priorRowCount  = 64
)

// Sizer finds the size of the calls of one flow from their outcomes, whatever their status or message. Calls stay
// within a size that is expected to work, except for one probe at a time.
type Sizer struct {
	inputs, bytes bound
	isProbing     bool
	probeDelay    int // the successful calls that are left before the next probe
	probeBackoff  int // probeDelay after the latest failed probe
	crashDelay    int

	generation   int // incremented when the size is lowered, which explains the failures of earlier calls
	failureScore int

	responseBytesPerInput     int
	goodRowCount, badRowCount int // recent
}

// bound is what is known about the server's limit in one dimension of Size. 0 is unknown.
type bound struct {
	safe   int // what calls may have
	proven int // the largest that has succeeded
	failed int // the smallest above proven that has failed
}

func (b *bound) getProbeTarget() int {
	if b.failed == 0 {
		return 2 * b.safe
	}
	return min(2*b.safe, (b.safe+b.failed+1)/2)
}

func (b *bound) isFilledBy(size int) bool { return size >= b.safe*7/8 }

func (b *bound) recordSuccess(size int) {
	b.proven = max(b.proven, size)
	b.safe = max(b.safe, size)
	if size >= b.failed {
		b.failed = 0
	}
}

// recordFailure reports whether size is above all that has succeeded, and so may be the cause. If so, calls
// shrink to size/divisor, or to what has succeeded.
func (b *bound) recordFailure(size, divisor int) bool {
	if size <= b.proven {
		return false
	}
	b.safe = max(b.proven, min(b.safe, size/divisor), 1)
	if b.failed == 0 || size < b.failed {
		b.failed = size
	}
	return true
}

// NewSizer returns a Sizer that has seen no call.
func NewSizer() *Sizer {
	return &Sizer{inputs: bound{safe: initialInputs}, bytes: bound{safe: initialBytes}}
}

// Capacity is the size limit of the next call.
type Capacity struct {
	limit  Size
	target Size // the row that reaches it is the last
}

// Admits reports whether a row of size added may join a call of size current.
func (c Capacity) Admits(current, added Size) bool {
	return current.Inputs < c.target.Inputs && current.Bytes < c.target.Bytes && !current.Plus(added).exceeds(c.limit)
}

// CountRows returns about how many rows of rowSize fill the call. It is at least 1.
func (c Capacity) CountRows(rowSize Size) int {
	size := c.limit.Min(c.target.Plus(rowSize).Plus(Size{Inputs: -1, Bytes: -1}))
	return max(min(size.Inputs/rowSize.Inputs, size.Bytes/rowSize.Bytes), 1)
}

// GetCapacity returns the size limit of the next call, which is within limit. Its response should be well within
// responseLimit bytes, since one that exceeds it is billed and lost.
func (s *Sizer) GetCapacity(limit Size, responseLimit int) Capacity {
	limit.Bytes = min(limit.Bytes, maxBytes)
	if s.responseBytesPerInput > 0 {
		limit.Inputs = min(limit.Inputs, min(responseLimit*3/4, maxResponseBytes)/s.responseBytesPerInput)
	}
	if s.badRowCount > 0 { // beyond the distance between bad rows, most calls would fail
		limit.Inputs = min(limit.Inputs, (s.goodRowCount+priorRowCount)/s.badRowCount)
	}
	safe := s.getSafeSize()
	if s.isProbing || s.probeDelay > 0 || s.inputs.proven == 0 {
		return Capacity{limit: limit.Min(safe), target: safe}
	}
	return Capacity{limit: limit, target: Size{Inputs: s.inputs.getProbeTarget(), Bytes: s.bytes.getProbeTarget()}}
}

// HasMemoryFor reports whether another call may start while the responses for inputCount inputs are expected or not
// stored yet.
func (s *Sizer) HasMemoryFor(inputCount int) bool {
	return inputCount*s.responseBytesPerInput < maxPendingResponseBytes
}

func (s *Sizer) getSafeSize() Size { return Size{Inputs: s.inputs.safe, Bytes: s.bytes.safe} }

// Call is a call in flight. Pass it to EndCall exactly once.
type Call struct {
	size       Size
	isProbe    bool
	generation int
}

// StartCall records the start of a call for rowCount rows, which may be one.
func (s *Sizer) StartCall(size Size, rowCount int) Call {
	isProbe := rowCount > 1 && !s.isProbing && size.exceeds(s.getSafeSize())
	s.isProbing = s.isProbing || isProbe
	return Call{size: size, isProbe: isProbe, generation: s.generation}
}

// EndCall records the outcome of call, which had rows. It reports whether they must now run in smaller calls.
func (s *Sizer) EndCall(call Call, rows []*Row, outcome *upstream.Outcome) (isSplit bool) {
	if call.isProbe {
		s.isProbing = false
	}
	switch {
	case outcome.Kind == upstream.Succeeded:
		invalidCount := countInvalidRows(rows)
		if invalidCount > max(len(rows)/rowsPerInvalidVector, 1) {
			s.recordFailure(call, upstream.ServerError)
		} else {
			s.recordSuccess(call, len(outcome.Response.Body))
		}
		s.countRows(len(rows)-invalidCount, 0)
		rows[0].suspects.recordSuccess(len(rows) - invalidCount)
	case len(rows) > 1 && mayDependOnRequest(outcome.Kind):
		s.recordFailure(call, outcome.Kind)
		return s.splitRows(call, rows, outcome.Kind)
	}
	return false
}

// countInvalidRows counts the rows for which a call has failed although its outcome is a success.
func countInvalidRows(rows []*Row) (count int) {
	for _, r := range rows {
		if r.HasInvalidVector && len(rows) > 1 {
			count++
		}
	}
	return count
}

func (s *Sizer) recordSuccess(call Call, responseBytes int) {
	if s.inputs.isFilledBy(call.size.Inputs) || s.bytes.isFilledBy(call.size.Bytes) {
		s.failureScore = max(s.failureScore-1, 0)
	}
	hadFailure := s.inputs.failed > 0
	s.inputs.recordSuccess(call.size.Inputs)
	s.bytes.recordSuccess(call.size.Bytes)
	if call.isProbe && hadFailure && s.inputs.failed == 0 { // the limit has risen, or the failure had another cause
		s.probeBackoff = 0
	}
	s.probeDelay = max(s.probeDelay-1, 0)
	s.responseBytesPerInput = responseBytes / call.size.Inputs
}

func (s *Sizer) recordFailure(call Call, kind upstream.Kind) {
	divisor := 2
	if kind == upstream.TimedOut { // it may be billed, so the limit is approached from below, by one probe at a time
		divisor = costlySplitCount
	}
	hasNewInputCount := s.inputs.recordFailure(call.size.Inputs, divisor)
	hasNewByteCount := s.bytes.recordFailure(call.size.Bytes, divisor)
	if !hasNewInputCount && !hasNewByteCount || !call.isProbe {
		return
	}
	s.probeBackoff = min(max(2*s.probeBackoff, 1), maxProbeDelay)
	s.probeDelay = s.probeBackoff
	if kind == upstream.ConnectionLost || kind == upstream.TimedOut {
		s.generation++
		s.crashDelay = max(crashDelayFactor*s.crashDelay, minCrashDelay)
		s.probeDelay = max(s.probeDelay, s.crashDelay)
	}
}

// recordSizeFailure records that call has failed although its rows have all succeeded in smaller calls.
func (s *Sizer) recordSizeFailure(call Call) {
	if call.generation != s.generation || call.size.exceeds(Size{Inputs: s.inputs.proven, Bytes: s.bytes.proven}) {
		return
	}
	s.failureScore += sizeFailureScore
	if s.failureScore > maxSizeFailureScore {
		s.failureScore = 0
		s.generation++
		s.inputs = bound{safe: call.size.Inputs / 2, proven: call.size.Inputs / 2, failed: call.size.Inputs}
		s.bytes = bound{safe: call.size.Bytes / 2, proven: call.size.Bytes / 2, failed: call.size.Bytes}
	}
}

// RecordBadRow records a dead letter.
func (s *Sizer) RecordBadRow() { s.countRows(0, 1) }

func (s *Sizer) countRows(goodCount, badCount int) {
	s.goodRowCount += goodCount
	s.badRowCount += badCount
	if s.goodRowCount+s.badRowCount >= recentRowLimit {
		s.goodRowCount /= 2
		s.badRowCount /= 2
	}
}

// mayDependOnRequest reports whether another request might not have had an outcome of this kind.
func mayDependOnRequest(kind upstream.Kind) bool {
	return kind != upstream.Aborted && kind != upstream.Unreachable && kind != upstream.OutOfCredit
}
