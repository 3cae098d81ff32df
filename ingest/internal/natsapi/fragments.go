package natsapi

import (
	"encoding/base64"
)

// maxCachedLargeLines is the capacity of the cache of lines that are being sent in
// fragments. Without it, each fragment would read its whole line again.
const maxCachedLargeLines = 4

// fragment is a piece of a line that does not fit in one message.
type fragment struct {
	Row    int    `json:"row"`
	Offset int    `json:"offset"`
	Size   int    `json:"size"` // of the whole line
	Bytes  []byte `json:"base64"`
}

// setFragment sets the page's content to the fragment of line at the cursor, and advances the cursor.
func (p *pageBuilder) setFragment(line []byte) error {
	if p.cursor.offset >= len(line) {
		return newCursorError(p.cursor.String())
	}
	end := min(len(line), p.cursor.offset+base64.StdEncoding.DecodedLen(p.maxBytes))
	p.Fragment = &fragment{Row: p.cursor.row, Offset: p.cursor.offset, Size: len(line), Bytes: line[p.cursor.offset:end]}
	p.HasMore = true
	p.cursor.offset = end
	if end == len(line) {
		p.largeLines.Remove(p.getLineKey())
		p.cursor = cursor{row: p.cursor.row + 1}
	}
	return nil
}

type lineKey struct {
	batchID string
	kind    lineKind
	row     int
}

func (p *pageBuilder) getLineKey() lineKey {
	return lineKey{batchID: p.batch.Record.ID, kind: p.kind, row: p.cursor.row}
}
