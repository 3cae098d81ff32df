package reuse

import (
	"errors"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/batch"
)

// Duplicates finds the rows of one batch that repeat an earlier row. It takes up to 36 bytes of memory for each
// distinct request.
type Duplicates struct {
	seed      uint64                 // random, so that no input can be made of colliding rows
	firstRows map[duplicateKey]int32 // 0 for a request that may not share its result
}

// duplicateKey is 96 bits of a request's hash. Among 5,000,000 rows, two collide with a probability below 1e-15.
type duplicateKey [3]uint32

// NewDuplicates returns a Duplicates that has seen no row.
func NewDuplicates() *Duplicates {
	return &Duplicates{seed: rand.Uint64(), firstRows: map[duplicateKey]int32{}}
}

// FindOriginal returns the first row that it was given with an identical request, if request may share its result.
// Otherwise it returns 0.
func (d *Duplicates) FindOriginal(request *Request) (row int) {
	if request.dedupe == batch.DedupeOff {
		return 0
	}
	// Rows with one body differ in their sample number, and in whether the response is validated.
	seed := d.seed + 2*uint64(request.Line.Sample)
	if request.Line.CheckSchema {
		seed++
	}
	hash := xxh3.Hash128Seed(request.Line.Body, seed)
	key := duplicateKey{uint32(hash.Hi), uint32(hash.Lo >> 32), uint32(hash.Lo)}
	firstRow, found := d.firstRows[key]
	switch {
	case !found:
		d.firstRows[key] = int32(request.Row)
	case firstRow > 0 && !request.canShareResult(): // checked only for a repeat, since it costs more than the hash
		d.firstRows[key] = 0
		return 0
	}
	return int(firstRow)
}

var errDuplicateFound = errors.New("a duplicate row was found")

// HasDuplicates reports whether any row of b shares the call of an earlier one.
func (b Batch) HasDuplicates() (bool, error) {
	duplicates := NewDuplicates()
	err := b.ForEachRequest(func(request *Request) error {
		if duplicates.FindOriginal(request) > 0 {
			return errDuplicateFound
		}
		return nil
	})
	if errors.Is(err, errDuplicateFound) {
		return true, nil
	}
	return false, err
}
