package dispatch

import (
	"context"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/result"
	"github.com/tidwall/gjson"
)

const slowCallLatency = 20 * time.Second

// startSlowCalls returns when rows 1 and 2 have been in flight for a second, and row 3 is queued.
func (f *fixture) startSlowCalls() {
	f.start(succeedAfter(slowCallLatency))
	f.publishRows(1, 3)
	f.advanceClock(time.Second)
	activity := f.peers.getHeartbeat(testExecutorID).Batches[testBatchID]
	f.assertEqual("activity", activity, membership.BatchActivity{InFlight: 2, Waiting: 1})
}

func resumeBatch(record *batch.Record, now time.Time) error {
	record.Resume(now, now)
	return nil
}

// failValidationOnce bills the first call of each row and fails it with InvalidOutput.
func failValidationOnce(c recordedCall) (upstream.Outcome, time.Duration) {
	outcome := newOutcome(upstream.Succeeded)
	if c.attempt == 1 {
		outcome = newOutcome(upstream.InvalidOutput)
	}
	outcome.Usage = batch.Usage{Output: 5}
	return outcome, time.Millisecond
}

func TestPauseRequeuesWaitingRowsAndStoresCallsInFlight(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.startSlowCalls()
		f.updateRecord((*batch.Record).Pause)
		f.assertAcks(counts{"requeue": 1})
		f.assertEqual("requeue notifications", len(f.source.requeues), 1)
		f.advanceClock(time.Minute)
		f.assertCallCount(2)
		f.assertResults(counts{"m/1": 2})
	})
}

func TestRequeuedRowKeepsItsUsageAndAttempts(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.start(failValidationOnce)
		f.publishRows(1, 1)
		f.advanceClock(10 * time.Millisecond)
		f.updateRecord((*batch.Record).Pause)
		f.assertAcks(counts{"requeue": 1}) // without waiting for the backoff
		f.updateRecord(resumeBatch)
		f.publishRows(1, 1)
		f.advanceClock(time.Second)
		stored := f.store.list()[0]
		f.assertEqual("usage in the line", gjson.GetBytes(stored.Line, "generation.usage.output_tokens").Int(), int64(10))
		f.assertEqual("usage that was not charged before", stored.Usage, batch.Usage{Output: 5})
		f.assertResults(counts{"m/2": 1})
	})
}

func TestCancel(t *testing.T) {
	aborted := counts{"m/1/batch_cancelled": 2}
	for name, test := range map[string]struct {
		grace           time.Duration
		isForced        bool
		expectedDelay   time.Duration
		expectedResults counts
	}{
		"without grace limit": {
			grace: config.UntilTimeout, expectedDelay: slowCallLatency - time.Second, expectedResults: counts{"m/1": 2},
		},
		"grace expires": {grace: 5 * time.Second, expectedDelay: 5 * time.Second, expectedResults: aborted},
		"forced":        {grace: config.UntilTimeout, isForced: true, expectedResults: aborted},
	} {
		t.Run(name, func(t *testing.T) {
			runTest(t, func(f *fixture) {
				f.cfg.Execution.CancelGrace = test.grace
				f.startSlowCalls()
				f.updateRecord(func(record *batch.Record, now time.Time) error {
					err := record.Cancel(now)
					record.Forced = test.isForced
					return err
				})
				if test.expectedDelay > 0 {
					f.advanceClock(test.expectedDelay - 10*time.Millisecond)
					f.assertResults(counts{})
				}
				f.advanceClock(200 * time.Millisecond)
				f.assertResults(test.expectedResults)
				f.assertAcks(counts{"ack": 3})
				f.assertCallCount(2)
				heartbeat := f.peers.getHeartbeat(testExecutorID)
				f.assertEqual("activity", heartbeat.Batches[testBatchID], membership.BatchActivity{})
				f.assertEqual("revision", heartbeat.Revision, f.catalog.Revision())
			})
		})
	}
}

func TestCancelStoresLastFailureOfBilledRow(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.start(failValidationOnce)
		f.publishRows(1, 1)
		f.advanceClock(10 * time.Millisecond)
		f.updateRecord((*batch.Record).Cancel)
		f.assertResults(counts{"m/1/unfit_answer": 1})
	})
}

func TestShutdown(t *testing.T) {
	for name, test := range map[string]struct {
		grace            time.Duration
		writeError       error
		expectedDuration time.Duration
		expectedAcks     counts
	}{
		"calls end": {
			grace: time.Minute, expectedDuration: slowCallLatency - time.Second, expectedAcks: counts{"ack": 2, "nak": 1},
		},
		"grace expires": {grace: 5 * time.Second, expectedDuration: 5 * time.Second, expectedAcks: counts{"nak": 3}},
		"writes fail": {
			grace: time.Minute, writeError: errInjected,
			expectedDuration: time.Minute + shutdownStoreTimeout, expectedAcks: counts{"nak": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			runTest(t, func(f *fixture) {
				f.cfg.Execution.ShutdownGrace = test.grace
				f.store.setBeforeWrite(func(context.Context) error { return test.writeError })
				f.startSlowCalls()
				startedAt := time.Now()
				f.shutDown()
				f.assertEqual("duration", time.Since(startedAt).Round(time.Second), test.expectedDuration)
				f.assertAcks(test.expectedAcks)
				f.assertEqual("result count", len(f.store.list()), test.expectedAcks["ack"])
				f.assertCallCount(2)
				f.assertEqual("stopped", f.peers.getHeartbeat(testExecutorID).Stopped, true)
			})
		})
	}
}

func TestDuplicateOfBufferedOrStoredRowMakesNoCall(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.start(succeedAfter(slowCallLatency))
		f.publishRows(1, 1)
		f.publishRows(1, 1)
		f.advanceClock(time.Second)
		f.assertAcks(counts{})
		f.advanceClock(slowCallLatency)
		f.publishRows(1, 1)
		f.advanceClock(time.Second)
		f.assertAcks(counts{"ack": 3})
		f.assertCallCount(1)
	})
}

func TestRedeliverySkipsRowsThatPeerHasStoredOrInFlight(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.store.add(result.Result{Row: 1, Model: "peer"})
		f.peers.PublishHeartbeat(membership.Heartbeat{Executor: peerID, InFlightRows: map[string][]int{testBatchID: {2}}})
		f.start(succeedAfter(time.Millisecond))
		message := newMessage(1, 3)
		message.deliveryCount = 2
		f.publish(message)
		f.advanceClock(time.Second)
		f.assertResults(counts{"peer/0": 1, "m/1": 1})
		f.assertEqual("row", f.listCalls()[0].row, 3)
		f.assertAcks(counts{}) // row 2 must be redelivered if the peer crashes
	})
}

func TestAckDeadlineIsExtendedDuringCall(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.cfg.Execution.AckWait = slowCallLatency / 2
		f.startSlowCalls()
		f.advanceClock(f.cfg.Execution.AckWait)
		for _, message := range f.messages {
			message.mu.Lock()
			f.assertEqual("InProgress count", message.inProgressCount, 4)
			message.mu.Unlock()
		}
	})
}

func TestUnusableMessagesMakeNoCall(t *testing.T) {
	runTest(t, func(f *fixture) {
		f.start(succeedAfter(time.Millisecond))
		f.publishRows(maxTestRows+1, maxTestRows+1)
		ofEndedBatch := newMessage(1, 1)
		ofEndedBatch.subject = bus.RowSubject(0, "main", "batch_ended")
		f.publish(ofEndedBatch)
		unreadable := newMessage(1, 1)
		unreadable.data = bus.Row{Number: 1, Size: bus.MaxInlineRow + 1}.Append(nil)
		f.publish(unreadable)
		f.advanceClock(time.Second)
		f.assertAcks(counts{"term": 1, "ack": 1, "requeue": 1})
		f.assertCallCount(0)
	})
}
