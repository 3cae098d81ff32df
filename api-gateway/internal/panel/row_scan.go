package panel

import (
	"math"
	"slices"
	"time"

	"github.com/barge/barge/shared/export"
)

// timeoutCheck reports whether a request that has passed rowCount rows must stop.
type timeoutCheck func(rowCount int) bool

// startTimeout lets a request pass a minimum of rows, so that it makes progress on a busy server, where the first
// read alone may exceed timeout.
func startTimeout(timeout time.Duration) timeoutCheck {
	const (
		minRows     = 500
		maxDuration = time.Second
	)
	startedAt := time.Now()
	return func(rowCount int) bool {
		elapsed := time.Since(startedAt)
		return elapsed > timeout && rowCount >= minRows || elapsed > maxDuration
	}
}

// rowScan finds the groups of consecutive rows in which a finished row matches. It stops at a timeout, so that no
// work outlasts a client that has cancelled, and returns the cursor from which another request continues.
type rowScan struct {
	read        func(firstRow int) export.Lines
	matches     func(export.Line) (bool, error)
	groupSize   int
	limit       int // of groups
	hasTimedOut timeoutCheck
}

// scanResult has the first row of each matching group, in ascending order.
type scanResult struct {
	groupStarts []int
	cursor      *int // nil if no row is left
}

func (s rowScan) getGroupStart(row int) int { return row - (row-1)%s.groupSize }

// scanForward finds the first matches from the row `from` on. The cursor is the next `from`.
func (s rowScan) scanForward(from int) (scanResult, error) { return s.scanRange(from, math.MaxInt) }

func (s rowScan) scanRange(from, before int) (found scanResult, err error) {
	for line, err := range s.read(from) {
		if err != nil || line.Row >= before {
			return found, err
		}
		groupStart := s.getGroupStart(line.Row)
		if count := len(found.groupStarts); count > 0 && found.groupStarts[count-1] == groupStart {
			continue
		}
		if len(found.groupStarts) == s.limit {
			found.cursor = new(line.Row)
			break
		}
		isMatch, err := s.matches(line)
		if err != nil {
			return found, err
		}
		if isMatch {
			found.groupStarts = append(found.groupStarts, groupStart)
		} else if s.hasTimedOut(line.Row - from) {
			found.cursor = new(line.Row + 1)
			break
		}
	}
	return found, nil
}

// skipUnfinished lowers before towards the last finished row, which in a running batch is usually near doneCount.
func (s rowScan) skipUnfinished(before, doneCount int) (int, error) {
	for margin := 256; doneCount+margin < before; margin *= 4 {
		bound := s.getGroupStart(doneCount + margin)
		hasLaterRow := false
		for _, err := range s.read(bound) {
			if err != nil {
				return 0, err
			}
			hasLaterRow = true
			break
		}
		if !hasLaterRow {
			return bound, nil
		}
	}
	return before, nil
}

// scanBackward finds the last matches below the row `before`, which must start a group. The cursor is the next
// `before`. Results can only be read forward, so it scans whole windows, which grow since each needs a seek.
func (s rowScan) scanBackward(before int) (found scanResult, err error) {
	const (
		maxWindowRows  = 32768
		maxWindowBytes = 24 << 20
		windowGrowth   = 16
	)
	origin := before
	windowBytes := 0
	unlimited := s
	unlimited.limit = math.MaxInt
	unlimited.hasTimedOut = func(int) bool { return false }
	unlimited.matches = func(line export.Line) (bool, error) {
		windowBytes += len(line.JSON)
		return s.matches(line)
	}
	for windowRows := s.limit * s.groupSize; before > 1; {
		windowBytes = 0
		from := s.getGroupStart(max(before-windowRows, 1))
		window, err := unlimited.scanRange(from, before)
		if err != nil {
			return scanResult{}, err
		}
		found.groupStarts = slices.Concat(window.groupStarts, found.groupStarts)
		before = from
		if excessCount := len(found.groupStarts) - s.limit; excessCount >= 0 {
			found.groupStarts = found.groupStarts[excessCount:]
			before = found.groupStarts[0]
			break
		}
		if s.hasTimedOut(origin - before) {
			break
		}
		rowBytes := windowBytes/windowRows + 1
		windowRows = max(min(windowGrowth*windowRows, maxWindowBytes/rowBytes, maxWindowRows), 1)
	}
	if before > 1 {
		found.cursor = &before
	}
	return found, nil
}
