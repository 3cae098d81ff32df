package result

import (
	"encoding/binary"
	"slices"
)

// listExtension returns the numbers that follow a result's line if it has extendedFlag. They are stored by index, after
// their count, so a new one goes last.
func (r *Result) listExtension() [10]*int64 {
	savings := &r.Savings
	return [...]*int64{
		&r.Usage.CacheWrite, &r.Usage.CacheWrite1h,
		&savings.DuplicateRows, (*int64)(&savings.DuplicateCost),
		&savings.ReusedRows, (*int64)(&savings.ReusedCost),
		&savings.PackedRows, (*int64)(&savings.CacheCost),
		&r.OriginalRow, &r.Large.StoredBytes,
	}
}

func (r *Result) hasExtension() bool {
	numbers := r.listExtension()
	return slices.ContainsFunc(numbers[:], func(number *int64) bool { return *number != 0 })
}

func (r *Result) appendExtension(b []byte) []byte {
	numbers := r.listExtension()
	b = binary.AppendVarint(b, int64(len(numbers)))
	for _, number := range numbers {
		b = binary.AppendVarint(b, *number)
	}
	return b
}

func (d *decoder) readExtension(r *Result) {
	numbers := r.listExtension()
	count := d.readNumber()
	if count < 0 || count > int64(len(numbers)) {
		d.err = errMalformed
		return
	}
	for _, number := range numbers[:count] {
		*number = d.readNumber()
	}
}
