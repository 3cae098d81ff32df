package export

import (
	"context"
	"errors"
	"io"

	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rows"
)

// ReadAsInput passes the Merged results of b to read, as a file in the Records format that input then describes. read
// may return before the end of the file.
func (b *Batch) ReadAsInput(ctx context.Context, input rows.Input, read func(io.Reader, rows.Input) error) error {
	records, recordWriter := io.Pipe()
	writeErr := make(chan error, 1)
	go func() {
		err := panics.Catch(func() error { return b.Write(ctx, recordWriter, Records, b.Merged(ctx)) })
		recordWriter.CloseWithError(err)
		writeErr <- err
	}()
	input.Format = rows.FormatAuto
	input.Name = b.Record.ID + Records.Extension
	readErr := read(records, input)
	records.Close()
	if err := <-writeErr; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	return readErr
}
