package export

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/blob"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/store"
)

// fileCursor is a position in an output or error file.
type fileCursor struct {
	reader *blob.Reader
	line   Line
	isDone bool
}

func (b *Batch) openFile(ctx context.Context, id string, failed bool, firstRow int) (*fileCursor, error) {
	if id == "" {
		return &fileCursor{isDone: true}, nil
	}
	file, err := b.source.store.Files.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, api.Errorf(
			http.StatusNotFound,
			"file_deleted",
			"The results of %s were in the file %s, which was deleted or has expired.",
			b.Record.ID,
			id,
		)
	} else if err != nil {
		return nil, err
	}
	cursor := &fileCursor{
		reader: b.source.store.Blobs.Open(ctx, file.Content, file.Content.FindLineOffset(firstRow).Offset),
		line:   Line{Failed: failed},
	}
	for err == nil && !cursor.isDone && cursor.line.Row < max(firstRow, 1) {
		err = cursor.advance()
	}
	return cursor, err
}

func (c *fileCursor) advance() (err error) {
	if c.line.JSON, _, err = c.reader.ReadLine(); errors.Is(err, io.EOF) {
		c.isDone = true
		return nil
	}
	c.line.Row = result.ParseRowNumber(c.line.JSON)
	return err
}

// visitFileResults merges the output and error files of record, an ended batch, by row number.
func (b *Batch) visitFileResults(
	ctx context.Context,
	record *batch.Record,
	firstRow int,
	failedOnly bool,
	visit func(Line) error,
) error {
	outputID := record.OutputFileID
	if failedOnly {
		outputID = ""
	}
	output, err := b.openFile(ctx, outputID, false, firstRow)
	if err != nil {
		return err
	}
	failures, err := b.openFile(ctx, record.ErrorFileID, true, firstRow)
	for err == nil && (!output.isDone || !failures.isDone) {
		next := output
		if output.isDone || !failures.isDone && failures.line.Row < output.line.Row {
			next = failures
		}
		if err = visit(next.line); err == nil {
			err = next.advance()
		}
	}
	return err
}
