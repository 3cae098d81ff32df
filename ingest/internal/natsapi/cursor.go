package natsapi

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/api"
)

// cursor is the next row to send, and the number of bytes of its line that were
// already sent in fragments.
type cursor struct{ row, offset int }

func parseCursor(text string) (cursor, error) {
	rowText, offsetText, _ := strings.Cut(cmp.Or(text, "1"), ".")
	row, rowErr := strconv.ParseUint(rowText, 10, 31)
	offset, offsetErr := strconv.ParseUint(cmp.Or(offsetText, "0"), 10, 31)
	if rowErr != nil || offsetErr != nil || row == 0 {
		return cursor{}, newCursorError(text)
	}
	return cursor{row: int(row), offset: int(offset)}, nil
}

func (c cursor) String() string {
	if c.offset == 0 {
		return strconv.Itoa(c.row)
	}
	return strconv.Itoa(c.row) + "." + strconv.Itoa(c.offset)
}

func newCursorError(text string) error {
	return api.BadParam("cursor", "cursor must be the next_cursor of an earlier page; got %.40q.", text)
}
