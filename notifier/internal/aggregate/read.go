package aggregate

import (
	"context"
	"io"
	"time"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/result"
)

const maxFilesWait = time.Second

// readResults implements api.ReadResults.
func (a *aggregator) readResults(
	ctx context.Context,
	_ api.Caller,
	req *api.ReadResultsRequest,
	_ io.Reader,
) (*api.ResultPage, error) {
	a.mu.Lock()
	t := a.trackers[req.ID] // not started here, because an RPC handler is not one of a.tasks
	a.mu.Unlock()
	if t == nil {
		return a.readUntracked(ctx, req.ID)
	}
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	page := &api.ResultPage{}
	var group result.Group
	scan := t.results.all.Scan
	if req.FailedOnly {
		scan = t.results.scanFailed
	}
	err := scan(req.From, func(encoded []byte) (bool, error) {
		r, _, err := result.Decode(encoded)
		group.Add(&r)
		page.More = group.Full()
		return !page.More, err
	})
	if err != nil {
		return nil, err
	}
	if t.results.all.IsDrained() {
		return t.waitForFiles(ctx), nil
	}
	// The partition is cleared only after the batch has ended, so otherwise the page is complete.
	if a.catalog.Active(req.ID) == nil {
		return &api.ResultPage{Ended: true}, nil
	}
	if err := a.ctx.Err(); err != nil { // catchUp may have returned early
		return nil, err
	}
	page.Group = group.Encode(nil)
	return page, nil
}

// scanFailed is Partition.Scan for the failed results.
func (s *resultSet) scanFailed(fromRow int, visit func(encoded []byte) (more bool, err error)) error {
	s.mu.Lock()
	failedRows := s.failedRows.Clone()
	s.mu.Unlock()
	more := true
	for row, found := failedRows.NextSet(uint(max(fromRow, 0))); found && more; row, found = failedRows.NextSet(row + 1) {
		err := s.all.ScanRange(int(row), int(row)+1, func(encoded []byte) (_ bool, err error) {
			more, err = visit(encoded)
			return false, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// waitForFiles returns the page of a batch whose results are moving from the index to its files. If that takes
// longer than maxFilesWait, the page is empty, and the reader asks again.
func (t *tracker) waitForFiles(ctx context.Context) *api.ResultPage {
	select {
	case <-t.done:
	case <-ctx.Done():
	case <-time.After(maxFilesWait):
	}
	hasEnded := t.store.Catalog.Active(t.batchID) == nil
	return &api.ResultPage{Ended: hasEnded, More: !hasEnded}
}

// readUntracked returns the page of a batch that has ended, is a template, or whose tracker
// has not started yet.
func (a *aggregator) readUntracked(ctx context.Context, id string) (*api.ResultPage, error) {
	if err := a.catalog.Sync(ctx); err != nil {
		return nil, err
	}
	record := a.catalog.Active(id)
	if record == nil {
		return &api.ResultPage{Ended: true}, nil
	}
	return &api.ResultPage{More: record.Schedule == nil && !record.IsWaitingForInput()}, a.ctx.Err()
}
