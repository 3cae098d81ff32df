package buffer

import "io"

// maxReadBytes bounds what a Meter reads beyond the bytes that it has reported.
const maxReadBytes = 256 << 10

// Meter is the source of a parser that buffers one item at a time, such as a row or an event. Before each read it
// reports how much of the current item has been read, so that memory can be reserved as the item grows.
type Meter struct {
	source    io.Reader
	reserve   func(itemBytes int64) error
	itemBytes int64
}

// NewMeter returns a Meter whose Read fails with the error of reserve.
func NewMeter(source io.Reader, reserve func(itemBytes int64) error) *Meter {
	return &Meter{source: source, reserve: reserve}
}

// Read implements io.Reader.
func (m *Meter) Read(p []byte) (int, error) {
	if err := m.reserve(m.itemBytes); err != nil {
		return 0, err
	}
	n, err := m.source.Read(p[:min(len(p), maxReadBytes)])
	m.itemBytes += int64(n)
	return n, err
}

// EndItem records that the parser has consumed an item.
func (m *Meter) EndItem() { m.itemBytes = 0 }
