package rows

import (
	"github.com/barge/barge/shared/buffer"
)

const (
	// maxOrdinaryRowBytes is the size up to which reading a row needs no reservation.
	maxOrdinaryRowBytes = 512 << 10
	// rowCopyCount is how many copies of a row its parser holds: the growing read buffer, the request and the line.
	rowCopyCount = 4
	// rowSizeFactor separates the sizes for which memory is reserved. It is high, because a reader that waits for more
	// memory keeps what it has.
	rowSizeFactor = 4
)

// EstimateMemory returns the memory to reserve for reading a row of at least rowBytes. It is 0 for an ordinary row.
func (l Limits) EstimateMemory(rowBytes int64) int64 {
	if rowBytes <= maxOrdinaryRowBytes {
		return 0
	}
	roundedBytes := int64(maxOrdinaryRowBytes)
	for roundedBytes < rowBytes {
		roundedBytes *= rowSizeFactor
	}
	return rowCopyCount * min(roundedBytes, l.withDefaults().RowBytes)
}

// startMetering makes the reads of p.text reserve memory.
func (p *parser) startMetering() {
	p.meter = buffer.NewMeter(p.text.rest, p.reserveForRow)
	p.text.rest = p.meter
}

// reserveForRow records its error in p.emitErr, which takes precedence over the faults that follow from it.
func (p *parser) reserveForRow(rowBytes int64) error {
	if p.emitErr == nil {
		p.emitErr = buffer.GrowFunc(p.Reserve).GrowTo(p.text.windowBytes + p.Limits.EstimateMemory(rowBytes))
	}
	return p.emitErr
}
