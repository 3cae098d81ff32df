package producer_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/bus"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestRestartPublishesOnlyRowsThatAreNeitherQueuedNorStored(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		stop := f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.createBatch("a", "mmmmmm")
		f.expectRows("a1 a2 a3 a4 a5 a6")
		stop()
		servicetest.Must(f.t, f.env.Bus.StoreResults(f.t.Context(), "a", []int{1, 4}, nil))
		f.ackRows("a1", "a3", "a4", "a6") // rows 3 and 6 are lost; 2 and 5 are still queued
		f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.expectRows("a3 a6")
	})
}

func TestRequeuedRowIsPublishedAgainImmediately(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.createBatch("a", "mmm")
		f.expectRows("a1 a2 a3")
		f.ackRows("a2")
		bus.Requeues.Publish(f.env.Bus.Client, bus.Requeue{Batch: "a"})
		waitUntilIdle()
		f.expectRows("a2")
	})
}

func TestPeriodicReconciliationFindsRowsThatTheStreamLost(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.createBatch("a", "mm")
		f.expectRows("a1 a2")
		servicetest.Must(f.t, f.env.Bus.StoreResults(f.t.Context(), "a", []int{1}, nil))
		servicetest.Must(f.t, f.env.Bus.RowStream.Purge(f.t.Context()))
		time.Sleep(5 * time.Second)
		f.expectRows("a2")
	})
}

func TestReloadMovesQueuedRowsOfARemovedUpstream(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createBatch("a", "n")
		reloaded := *f.config
		reloaded.Upstreams = map[string]*config.Upstream{"main": f.config.Upstreams["main"]}
		reloaded.Models = []config.Model{{Name: "n", Upstream: "main"}}
		f.env.Config.Set(&reloaded)
		waitUntilIdle()
		f.expectRows("a1")
	})
}

func TestOnlyTransferredNativeRowsArePublishedWithTheirRetryStates(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.sendDemand("executor", 100, 10)
		f.createBatch("a", "mmmm", func(record *batch.Record) { record.Native = &batch.Native{Models: []string{"m"}} })
		f.expectRows("")

		expected := native.RetryState{Row: 4, Model: "m", Attempts: 2}
		retryStates, err := native.WriteRetryStates(f.t.Context(), f.env.Store.Blobs, "a", []native.RetryState{expected})
		servicetest.Must(f.t, err)
		part := &native.Part{Batch: "a", State: native.Live, Model: "m", Rows: native.Rows{2, 4}, RetryStates: retryStates}
		servicetest.Must(f.t, native.NewPartTable(f.env.Bus).Add(f.t.Context(), part))
		f.updateRecord("a", func(record *batch.Record) { record.Native.ProxyRowCounts = map[string]int{"m": 2} })
		f.expectRows("a2 a4")
		if actual := native.ParseRetryState(f.messages["a4"].Headers()); actual != expected {
			f.t.Errorf("row 4 has the retry state %+v, expected %+v", actual, expected)
		}
	})
}

func TestBatchWithMissingInputFails(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.startProducer()
		f.createBatch("a", "m", func(record *batch.Record) { record.Lines.ID = "missing" })
		record, err := f.env.Store.Batches.Get(f.t.Context(), "a")
		servicetest.Must(f.t, err)
		if record.FinalStatus != batch.Failed {
			f.t.Errorf("FinalStatus is %q, expected %q", record.FinalStatus, batch.Failed)
		}
	})
}

func TestRestartWithManyBatchesPublishesOnlyMissingRows(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		var published, lost []string
		for letter := 'a'; letter <= 'z'; letter++ { // more than maxReconciliations
			id := string(letter)
			f.createBatch(id, "mmm")
			published = append(published, id+"1")
			lost = append(lost, id+"3")
			servicetest.Must(f.t, f.env.Bus.StoreResults(f.t.Context(), id, []int{2}, nil))
		}
		stop := f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.expectRows(strings.Join(slices.Concat(published, lost), " "))
		stop()
		f.ackRows(lost...)
		f.startProducer()
		f.sendDemand("executor", 100, 1)
		f.expectRows(strings.Join(lost, " "))
	})
}
