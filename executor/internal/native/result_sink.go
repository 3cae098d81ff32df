package native

import (
	"context"
	"time"

	"github.com/barge/barge/executor/internal/resultwriter"
	"github.com/barge/barge/executor/internal/retrypolicy"
	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/rows"
)

// resultSink passes finished rows to a resultwriter.Writer, and marks them in batch once they are stored.
type resultSink struct {
	batch  *batchState
	writer *resultwriter.Writer
}

func (s *storage) newResultSink(state *batchState) *resultSink {
	writer := resultwriter.New(resultwriter.NewStore(s.bus, s.blobs), s.config, state.id, state.spans)
	return &resultSink{batch: state, writer: writer}
}

// addResult buffers the final outcome of a row. part gives the route that produced it.
func (s *resultSink) addResult(
	ctx context.Context,
	part *native.Part,
	line *rows.Line,
	outcome *upstream.Outcome,
	retryState retrypolicy.State,
) error {
	row := resultwriter.Row{
		Line:       line,
		Outcome:    outcome,
		Retry:      retryState,
		Model:      part.Model,
		Upstream:   part.Upstream,
		RouteHash:  part.RouteHashFor(line.Model),
		IsFallback: part.Model != line.Model,
	}
	if !part.CreatedAt.IsZero() {
		row.Duration = time.Since(part.CreatedAt)
	}
	if err := s.writer.Add(ctx, &row); err != nil || !s.writer.IsFull() {
		return err
	}
	return s.flush(ctx)
}

func (s *resultSink) flush(ctx context.Context) error {
	storedRows, err := s.writer.Flush(ctx)
	if len(storedRows) > 0 {
		s.batch.term.mu.Lock()
		defer s.batch.term.mu.Unlock()
		s.batch.markStored(storedRows)
	}
	return err
}

func (s *resultSink) close() { s.writer.Close() }
