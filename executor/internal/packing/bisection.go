package packing

import "github.com/barge/barge/executor/internal/upstream"

const (
	// costlySplitCount replaces two halves where each further failure takes a timeout, or may crash the server.
	costlySplitCount = 16
	// A call is split once it has been throttled maxThrottledCalls times. Until then the cause is taken to be the load,
	// which further calls would raise.
	maxThrottledCalls = 3
)

// Row is the state of a row that can share a call.
type Row struct {
	*Request
	// HasInvalidVector is set once a call that succeeded for other rows has failed for this one. It then runs alone.
	HasInvalidVector bool

	suspects       *suspectGroup // of its latest failed call, or nil
	throttledCount int           // since it joined suspects
}

// suspectGroup is the rows of a failed call, which run in smaller calls until the cause is found. They share those
// with no other rows.
type suspectGroup struct {
	sizer        *Sizer
	call         Call
	parent       *suspectGroup // of the rows before call, or nil
	maxRowCount  int           // in a call
	pendingCount int           // rows that have not succeeded
}

// MayJoin reports whether r may join a call that has rowCount rows, and begins with first.
func (r *Row) MayJoin(first *Row, rowCount int) bool {
	return r.suspects == first.suspects && (r.suspects == nil || rowCount < r.suspects.maxRowCount) &&
		r.IsCompatible(first.Request)
}

// splitRows makes a suspectGroup of the rows of a call that has failed with kind, and reports whether it did.
func (s *Sizer) splitRows(call Call, rows []*Row, kind upstream.Kind) (isSplit bool) {
	first := rows[0]
	splitCount := 2
	switch {
	case kind == upstream.TimedOut, kind == upstream.ConnectionLost && first.suspects != nil:
		splitCount = costlySplitCount
	case kind == upstream.Unsent:
		splitCount = len(rows)
	case (kind == upstream.RateLimited || kind == upstream.Overloaded) && first.throttledCount+1 < maxThrottledCalls:
		for _, r := range rows {
			r.throttledCount++
		}
		return false
	}
	group := &suspectGroup{sizer: s, call: call, parent: first.suspects, pendingCount: len(rows)}
	group.maxRowCount = (len(rows) + splitCount - 1) / splitCount
	for _, r := range rows {
		r.suspects = group
		r.throttledCount = 0
	}
	return true
}

func (g *suspectGroup) recordSuccess(rowCount int) {
	for ; g != nil; g = g.parent {
		g.pendingCount -= rowCount
		if g.pendingCount == 0 {
			g.sizer.recordSizeFailure(g.call)
		}
	}
}
