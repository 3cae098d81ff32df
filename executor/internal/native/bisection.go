package native

import (
	"math/rand/v2"
	"slices"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/native"
)

const (
	// minRejectionsForSampling is the number of consecutive rejections after which parts are single random rows.
	minRejectionsForSampling = 8
	// maxConsecutiveRejections ends a search in which every sample was rejected too.
	maxConsecutiveRejections = minRejectionsForSampling + 24
)

// bisection searches one modelQueue for the rows that make a provider reject whole parts.
//
// A rejection is followed by a control part. While the provider rejects that too, the queue is suspended. Once it
// accepts one, the rows are at fault: a part whose rejection named no row is halved, and rows that were named or
// alone are suspects. A suspect fails if it is rejected again, apart from other rows.
//
// The state is in memory only. A new leader repeats the search.
type bisection struct {
	sizeLimit      sizeLimit
	suspects       [][]int // each group is one retrial
	rejectionCount int     // since the last accepted part, without control parts and retrials

	// sendFailures are the uploads and creates since the last accepted part that failed without a rejection.
	sendFailures struct {
		count int
		last  upstream.Outcome
	}

	wait           *batch.NativeWait // the latest rejection, shown while isControlDue
	isControlDue   bool
	isControlStale bool // a rejection has followed the latest control part's creation
	isModelMissing bool // the provider rejected the latest control part for a model that has never responded
	// failsAfterAcceptance means that a part failed while it ran, so only a finished part is evidence.
	failsAfterAcceptance bool
	undecidedPartID      string // the latest part, until it is accepted or closed
}

// awaitsDecision reports whether the next part depends on the provider's decision on the latest one.
func (s *bisection) awaitsDecision() bool {
	isSearching := s.isControlDue || s.rejectionCount > 0 || s.sizeLimit.maxTokens > 0
	return isSearching && s.undecidedPartID != ""
}

func (s *bisection) recordDecision(part *native.Part) {
	if s.undecidedPartID == part.ID {
		s.undecidedPartID = ""
	}
}

func (s *bisection) recordAcceptance(part *native.Part) {
	s.sizeLimit.recordAcceptance(part.Tokens)
	s.isModelMissing = false
	s.sendFailures.count = 0
	if !s.failsAfterAcceptance {
		s.rejectionCount = 0
		s.recordDecision(part)
	}
}

// recordRejection makes a control part due. suspectRows are the rows of part that the rejection points to.
func (s *bisection) recordRejection(part *native.Part, suspectRows []int, hadStarted bool) {
	s.isControlDue = true
	s.isControlStale = true
	s.failsAfterAcceptance = s.failsAfterAcceptance || hadStarted
	if part.Purpose != native.Retrial {
		s.rejectionCount++
	}
	if len(suspectRows) > 0 {
		s.suspects = append(s.suspects, suspectRows)
	}
	// A line number may only show where the part reached a size limit.
	mayBeTooLarge := s.rejectionCount > 1 && len(suspectRows) > 0 && suspectRows[0] != part.Rows[0]
	if len(suspectRows) == 0 || mayBeTooLarge {
		s.sizeLimit.recordRejection(part.Tokens)
	}
}

// planPart returns the purpose of the queue's next part, and the most rows that it may take from
// the front of q.rows.
func (q *modelQueue) planPart(maxRowCount int) (native.Purpose, int) {
	search := &q.bisection
	switch {
	case search.isControlDue:
		search.isControlStale = false
		return native.Control, 0
	case len(search.suspects) > 0:
		group := search.suspects[0]
		search.suspects = search.suspects[1:]
		q.rows = slices.Concat(group, q.rows)
		return native.Retrial, min(len(group), maxRowCount)
	case search.rejectionCount >= minRejectionsForSampling && len(q.rows) > 0:
		index := rand.IntN(len(q.rows))
		q.rows[0], q.rows[index] = q.rows[index], q.rows[0]
		return "", 1
	}
	return "", maxRowCount
}

// discardSearch is for a failure that no row caused. A control part remains due.
func (q *modelQueue) discardSearch() {
	q.releaseSuspects()
	q.bisection.sizeLimit = sizeLimit{}
	q.bisection.rejectionCount = 0
	q.bisection.wait = nil
}

// releaseSuspects makes the suspects ordinary waiting rows.
func (q *modelQueue) releaseSuspects() {
	q.rows = append(q.rows, slices.Concat(q.bisection.suspects...)...)
	q.bisection.suspects = nil
}
