package aggregate_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/ids"
	"github.com/barge/barge/shared/service"
	"github.com/barge/barge/shared/service/servicetest"
)

// interceptedStream calls beforeRead before each read of the blob blobID, and fails with its error.
type interceptedStream struct {
	jetstream.Stream
	blobID     string
	beforeRead func(context.Context) error
}

func (s interceptedStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	if strings.HasSuffix(subject, s.blobID) {
		if err := s.beforeRead(ctx); err != nil {
			return nil, err
		}
	}
	return s.Stream.GetLastMsgForSubject(ctx, subject)
}

// startCancelledBatch runs the aggregator on a cancelled batch of three rows, of which only row 1
// has a result. Writing its files reads the input of the other rows, which calls beforeInputRead.
func startCancelledBatch(t *testing.T, beforeInputRead func(context.Context) error) (*service.Env, string) {
	env := servicetest.NewEnv(t, config.Default())
	input := env.Store.Blobs.Create(t.Context(), ids.Blob.New(), disk.Input)
	for row := 1; row <= 3; row++ {
		must(t, input.WriteLine(row, []byte(`{"custom_id":"id","body":{}}`)))
	}
	lines, err := input.Close()
	must(t, err)
	env.Bus.SmallStream = interceptedStream{Stream: env.Bus.SmallStream, blobID: lines.ID, beforeRead: beforeInputRead}

	record := &batch.Record{ID: ids.Batch.New(), Workspace: "w", Total: 3, Lines: lines}
	record.Start(time.Now())
	must(t, record.Cancel(time.Now()))
	must(t, env.Store.Batches.Create(t.Context(), record.ID, record))
	storeResults(t, env, record.ID, 1, 1)
	servicetest.Start(t, env, runAggregator)
	return env, record.ID
}

func assertSecondRowIsInFiles(t *testing.T, env *service.Env, id string) {
	t.Helper()
	record := waitUntilEnded(t, env, id)
	if record.Status != batch.Cancelled || record.Succeeded != 2 || record.NotRun != 1 {
		t.Errorf("%s with totals %+v, expected cancelled with 2 succeeded and 1 not run", record.Status, record.Totals)
	}
	must(t, env.Store.Catalog.Sync(t.Context())) // so that the results are read from the files
	if actual := readResults(t, env, id, 1); !slices.Equal(actual, []int{1, 2, -3}) {
		t.Errorf("the files have the rows %v, expected [1 2 -3]", actual)
	}
}

func TestResultStoredWhileFilesAreWrittenIsInFiles(t *testing.T) {
	t.Parallel()
	var isWriting atomic.Bool
	resume := make(chan struct{})
	env, id := startCancelledBatch(t, func(ctx context.Context) error {
		isWriting.Store(true)
		select {
		case <-resume:
		case <-ctx.Done():
		}
		return nil
	})
	servicetest.WaitUntil(t, "the files are being written", isWriting.Load)
	storeResults(t, env, id, 1, 2)
	readResults(t, env, id, 1) // returns once the aggregator has received the group
	close(resume)
	assertSecondRowIsInFiles(t, env, id)
}

func TestResultStoredAfterWritingFilesFailedIsInFiles(t *testing.T) {
	t.Parallel()
	var hasFailed, isRecovered atomic.Bool
	env, id := startCancelledBatch(t, func(context.Context) error {
		if isRecovered.Load() {
			return nil
		}
		hasFailed.Store(true)
		return errors.New("injected read error")
	})
	servicetest.WaitUntil(t, "writing the files has failed", hasFailed.Load)
	storeResults(t, env, id, 1, 2)
	servicetest.WaitUntil(t, "row 2 is indexed", func() bool { return slices.Contains(readResults(t, env, id, 1), 2) })
	isRecovered.Store(true)
	assertSecondRowIsInFiles(t, env, id)
}
