package panel

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/export"
)

// Whenever the requests time out, their cursors lead through every matching group once, in either direction.
func TestScansFindEachMatchingGroupOnce(t *testing.T) {
	const unfinished, matching = 0, 1
	rapid.Check(t, func(t *rapid.T) {
		groupSize := rapid.IntRange(1, 4).Draw(t, "groupSize")
		rowCount := groupSize * rapid.IntRange(1, 30).Draw(t, "groupCount")
		states := rapid.SliceOfN(rapid.IntRange(0, 4), rowCount, rowCount).Draw(t, "states")
		scan := rowScan{
			read: func(firstRow int) export.Lines {
				return func(yield func(export.Line, error) bool) {
					for row := firstRow; row <= rowCount; row++ {
						if states[row-1] != unfinished && !yield(export.Line{Row: row}, nil) {
							return
						}
					}
				}
			},
			matches:     func(line export.Line) (bool, error) { return states[line.Row-1] == matching, nil },
			groupSize:   groupSize,
			limit:       rapid.IntRange(1, 5).Draw(t, "limit"),
			hasTimedOut: func(int) bool { return rapid.Bool().Draw(t, "hasTimedOut") },
		}
		var expected, forward, backward []int
		for start := 1; start <= rowCount; start += groupSize {
			if slices.Contains(states[start-1:][:groupSize], matching) {
				expected = append(expected, start)
			}
		}
		requirePage := func(found scanResult, err error) scanResult {
			if err != nil || len(found.groupStarts) > scan.limit {
				t.Fatalf("got %v and %v for the limit %d", found.groupStarts, err, scan.limit)
			}
			return found
		}
		for cursor := new(1); cursor != nil; {
			found := requirePage(scan.scanForward(*cursor))
			forward = append(forward, found.groupStarts...)
			cursor = found.cursor
		}
		for cursor := new(rowCount + 1); cursor != nil; {
			found := requirePage(scan.scanBackward(*cursor))
			backward = slices.Concat(found.groupStarts, backward)
			cursor = found.cursor
		}
		if !slices.Equal(forward, expected) || !slices.Equal(backward, expected) {
			t.Fatalf("found %v forward and %v backward, expected %v", forward, backward, expected)
		}
	})
}

func TestSkipUnfinishedKeepsEveryFinishedRow(t *testing.T) {
	const before = 1_000_001
	for _, lastRow := range []int{100, 356, 5000, before - 1} {
		scan := rowScan{groupSize: 1, read: func(firstRow int) export.Lines {
			return func(yield func(export.Line, error) bool) {
				_ = firstRow <= lastRow && yield(export.Line{Row: lastRow}, nil)
			}
		}}
		if bound, _ := scan.skipUnfinished(before, 100); bound <= lastRow || bound > min(5*lastRow, before) {
			t.Errorf("got %d for the last row %d", bound, lastRow)
		}
	}
}

func TestScansStopAtTheTimeout(t *testing.T) {
	scannedCount := 0
	scan := rowScan{
		read: func(firstRow int) export.Lines {
			return func(yield func(export.Line, error) bool) {
				for row := firstRow; row <= 1_000_000 && yield(export.Line{Row: row}, nil); row++ {
					scannedCount++
				}
			}
		},
		matches:   func(export.Line) (bool, error) { return false, nil },
		groupSize: 1, limit: 20, hasTimedOut: func(int) bool { return true },
	}
	forward, _ := scan.scanForward(1)
	backward, _ := scan.scanBackward(1_000_001)
	if forward.cursor == nil || backward.cursor == nil || scannedCount > 25 {
		t.Errorf("scanned %d rows, and got the cursors %v and %v", scannedCount, forward.cursor, backward.cursor)
	}
}
