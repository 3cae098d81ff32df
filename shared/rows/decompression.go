package rows

import (
	"errors"
	"io"

	"github.com/barge/barge/shared/compression"
)

// maxVerifiedBytes bounds how much of a rejected input is decompressed in search of damage.
const maxVerifiedBytes = 64 << 20

// openInput returns the content of r, which is decompressed if necessary. maxBytes limits both sizes.
func openInput(r io.Reader, maxBytes int64) *decodedInput {
	stored := &limitedReader{reader: r, limit: maxBytes}
	text := decodeInput(stored)
	format := compression.FindByContent(text.head)
	if format == nil || text.hasBOM {
		return text
	}
	decompressed := decodeInput(&limitedReader{reader: compression.NewReader(text.newReader()), limit: maxBytes})
	decompressed.compression = format
	decompressed.compressed = stored
	decompressed.windowBytes = compression.ReadWindowBytes(text.head)
	return decompressed
}

// getStored returns the reader of the input's bytes before any decompression.
func (t *decodedInput) getStored() *limitedReader {
	if t.compression != nil {
		return t.compressed
	}
	return t.source
}

// verifyChecksum reads on towards the checksum of a compressed input, since damage can look like invalid rows.
func (t *decodedInput) verifyChecksum() {
	if t.compression != nil {
		_, _ = io.CopyN(io.Discard, t.source, maxVerifiedBytes) // t.source records the error
	}
}

// getReadError returns the error that ended reading, or nil. Unless the underlying reader failed, it is an
// *InvalidError, and sizeCode is its code for an input that exceeds the limit.
func (t *decodedInput) getReadError(sizeCode string) error {
	stored := t.getStored()
	var f *fault
	limit := formatBytes(stored.limit)
	switch {
	case errors.Is(stored.err, errLimitExceeded):
		f = newFatalFault(sizeCode, "the input is larger than the limit of %s", limit)
	case stored.err != nil || t.source.err == nil:
		return stored.err
	case errors.Is(t.source.err, errLimitExceeded):
		f = newFatalFault(sizeCode, "the %s data decompresses to more than the limit of %s", t.compression.Name, limit)
	case errors.Is(t.source.err, io.ErrUnexpectedEOF):
		f = newFatalFault(CodeDamagedFile, "the %s data is truncated; copy or download the file again", t.compression.Name)
	default:
		f = newFatalFault(CodeDamagedFile, "the %s data is damaged: %v", t.compression.Name, t.source.err)
	}
	return f.toInvalidError(0)
}
