package aggregate

import (
	"bytes"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/barge/barge/notifier/internal/resultindex"
	"github.com/barge/barge/shared/result"
)

// duplicateSet holds the references of a batch's duplicate rows until their original rows have a result.
type duplicateSet struct {
	references resultindex.Partition // by original row, then by row
	isOriginal bitset.BitSet         // some reference names the row
	dueRows    []int                 // original rows whose result has yet to be copied
}

// maxRow bounds row numbers, so that two fit in one key of a Partition.
const maxRow = 1<<31 - 1

func encodeReferenceKey(originalRow, row int) int { return originalRow*(maxRow+1) + row }

// addReference indexes the reference r. The caller holds s.mu.
func (s *resultSet) addReference(r *result.Result, encoded []byte, put resultindex.PutFunc) error {
	originalRow := int(r.OriginalRow)
	s.duplicates.isOriginal.Set(uint(originalRow))
	if s.doneRows.Test(uint(originalRow)) {
		s.duplicates.markDone(originalRow)
	}
	return put(s.duplicates.references, encodeReferenceKey(originalRow, r.Row), encoded)
}

// markDone schedules the copies of row's result, if it has duplicates.
func (d *duplicateSet) markDone(row int) {
	if d.isOriginal.Test(uint(row)) {
		d.dueRows = append(d.dueRows, row)
	}
}

// copyDueResults gives each duplicate of a due row its result. The caller holds s.mu and s.writer.mu.
func (s *resultSet) copyDueResults() error {
	for len(s.duplicates.dueRows) > 0 { // a copy can be the original of a reference by a deposed leader
		slices.Sort(s.duplicates.dueRows)
		originalRows := slices.Compact(s.duplicates.dueRows)
		s.duplicates.dueRows = nil
		err := s.writer.index.Add(func(put resultindex.PutFunc) error {
			for _, row := range originalRows {
				if err := s.copyResult(row, put); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *resultSet) copyResult(originalRow int, put resultindex.PutFunc) error {
	var original result.Result
	err := s.all.ScanRange(originalRow, originalRow+1, func(encoded []byte) (more bool, err error) {
		original, _, err = result.Decode(bytes.Clone(encoded))
		return false, err
	})
	if err != nil {
		return err
	}
	var buffer []byte
	startKey := encodeReferenceKey(originalRow, 0)
	return s.duplicates.references.ScanRange(startKey, startKey+maxRow, func(encoded []byte) (bool, error) {
		reference, _, err := result.Decode(encoded)
		if err != nil || s.doneRows.Test(uint(reference.Row)) {
			return true, err
		}
		copied := original.CopyTo(&reference)
		buffer = copied.Append(buffer[:0])
		return true, s.addResult(&copied, buffer, put)
	})
}
