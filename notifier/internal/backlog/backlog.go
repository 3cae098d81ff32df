// Package backlog exports the unfinished work of each upstream as metrics, for an autoscaler.
//
// It reads only the batch records and the configuration, so the metrics need no executor and no replica, and are
// correct as soon as a process has started.
package backlog

import (
	"time"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/membership"
	"github.com/barge/barge/shared/store"
	"github.com/barge/barge/shared/telemetry"
)

// statusRunning is the status of the rows that an available replica would run. Any other status is a wait reason.
const statusRunning batch.WaitReason = "running"

var statuses = []batch.WaitReason{statusRunning, batch.WaitPaused, batch.WaitBudget, batch.WaitInactiveHours}

// seriesKey holds the labels of a series. upstream is empty for a model that no route serves.
type seriesKey struct {
	upstream string
	status   batch.WaitReason
}

// series is the sum of the unfinished rows with one seriesKey.
type series struct {
	rowCount, nativeRowCount  int
	inputTokens, outputTokens float64
	maxAge                    time.Duration
	nearestDeadline           time.Time // zero if no batch has a deadline
}

// Observe registers the gauges until stop is called. Only one process may have them registered, so that their sums
// over all processes are correct.
func Observe(
	service telemetry.Service,
	cfg *config.Live,
	catalog *store.Catalog,
	ledger *budget.Ledger,
	executors *membership.Tracker,
) (stop func()) {
	observeAll := func(observe telemetry.Observer) {
		now := time.Now()
		isOverBudget := func(record *batch.Record) bool { return ledger.BlockReason(record, now) != "" }
		for key, sum := range sumBacklog(cfg.Get(), catalog.AllActive(), isOverBudget, now) {
			observeSeries(observe, key, sum)
		}
		observe(telemetry.Executors, float64(len(executors.LiveExecutors())))
	}
	return service.Observe(observeAll,
		telemetry.BacklogRows, telemetry.BacklogNativeRows, telemetry.BacklogTokens,
		telemetry.BacklogAge, telemetry.BacklogDeadline, telemetry.Executors)
}

func observeSeries(observe telemetry.Observer, key seriesKey, sum series) {
	upstream := telemetry.LabelUpstream.String(key.upstream)
	status := telemetry.LabelStatus.String(string(key.status))
	observe(telemetry.BacklogRows, float64(sum.rowCount), upstream, status)
	observe(telemetry.BacklogNativeRows, float64(sum.nativeRowCount), upstream, status)
	observe(telemetry.BacklogTokens, sum.inputTokens, upstream, status, telemetry.LabelType.String("input"))
	observe(telemetry.BacklogTokens, sum.outputTokens, upstream, status, telemetry.LabelType.String("output"))
	observe(telemetry.BacklogAge, sum.maxAge.Seconds(), upstream, status)
	if !sum.nearestDeadline.IsZero() {
		observe(telemetry.BacklogDeadline, float64(sum.nearestDeadline.Unix()), upstream, status)
	}
}

// sumBacklog returns a series for each status of each configured upstream, so that an autoscaler can tell an empty
// backlog from a failed scrape.
func sumBacklog(
	cfg *config.Config,
	records []*batch.Record,
	isOverBudget func(*batch.Record) bool,
	now time.Time,
) map[seriesKey]series {
	sums := map[seriesKey]series{}
	isInactive := map[string]bool{}
	for name, upstream := range cfg.Upstreams {
		isInactive[name] = !upstream.ActiveHours.IsActive(now)
		for _, status := range statuses {
			sums[seriesKey{upstream: name, status: status}] = series{}
		}
	}
	counter := newRowCounter(cfg)
	for _, record := range records {
		if record.IsStopped() || record.IsOverdue(now) {
			continue
		}
		batchStatus := statusRunning
		if record.IsPaused() {
			batchStatus = batch.WaitPaused
		} else if isOverBudget(record) {
			batchStatus = batch.WaitBudget
		}
		for _, pending := range counter.listPendingRows(record) {
			key := seriesKey{upstream: pending.upstream, status: batchStatus}
			if batchStatus == statusRunning && isInactive[key.upstream] {
				key.status = batch.WaitInactiveHours
			}
			sum := sums[key]
			sum.addRows(record, pending, now)
			sums[key] = sum
		}
	}
	return sums
}

func (s *series) addRows(record *batch.Record, pending pendingRows, now time.Time) {
	s.rowCount += pending.rowCount
	if record.IsNative(pending.model) {
		s.nativeRowCount += pending.rowCount
	}
	s.inputTokens += pending.inputTokens
	s.outputTokens += pending.outputTokens
	s.maxAge = max(s.maxAge, now.Sub(record.CreatedAt))
	deadline := record.ExpiresAt
	if !deadline.IsZero() &&
		(s.nearestDeadline.IsZero() || deadline.Before(s.nearestDeadline)) {
		s.nearestDeadline = deadline
	}
}
