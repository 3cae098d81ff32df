package barge

import (
	"io"

	"github.com/barge/barge/shared/rows"
)

// Validate checks a file of rows as the server and `barge validate` do, without buffering it in memory. The zero
// rows.Input reads OpenAI batch lines. Invalid content returns a *rows.InvalidError, which lists problems by physical
// line.
func Validate(file io.Reader, in rows.Input) (rows.Summary, error) {
	return rows.Read(file, in, nil)
}
