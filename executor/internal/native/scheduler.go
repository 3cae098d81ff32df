package native

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/barge/barge/executor/internal/escrow"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/budget"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/fairqueue"
)

// capacity is an amount of each resource that limits the size of a part.
type capacity struct {
	rows   int64
	tokens int64
}

func (c capacity) add(other capacity) capacity {
	return capacity{rows: c.rows + other.rows, tokens: c.tokens + other.tokens}
}

func (c capacity) fitsIn(limit capacity) bool {
	return c.rows <= limit.rows && c.tokens <= limit.tokens
}

// assignment is the scheduler's decision to make one part from a queue's first rows.
type assignment struct {
	queue  *modelQueue
	record *batch.Record
	route  config.Route
	// The fields below are zero for a transfer to proxy mode.
	client        *upstreamClient
	limit         capacity
	firstRowLimit capacity // replaces limit for the first row
}

func (a assignment) isTransfer() bool { return a.client == nil }

// scheduler decides which queues make a part next. It performs no network I/O,
// and its caller holds termState.mu.
type scheduler struct {
	term      *termState
	config    *config.Live
	ledger    *budget.Ledger
	budgets   *escrow.Manager
	disk      *disk.Guard
	fairQueue *fairqueue.Queue[*modelQueue]
}

func newScheduler(
	term *termState,
	cfg *config.Live,
	ledger *budget.Ledger,
	budgets *escrow.Manager,
	guard *disk.Guard,
) *scheduler {
	getKey := func(queue *modelQueue) fairqueue.Key {
		record := queue.batch.record
		upstream, _ := cfg.Get().QueueFor(queue.model)
		return fairqueue.Key{Priority: record.Priority, Upstream: upstream, Workspace: record.Workspace, Batch: record.ID}
	}
	return &scheduler{
		term: term, config: cfg, ledger: ledger, budgets: budgets, disk: guard, fairQueue: fairqueue.New(getKey),
	}
}

// modelKey identifies a provider's queue for one model.
type modelKey struct{ upstream, model string }

// schedulingPass is the resource usage at the time of one assignQueues.
type schedulingPass struct {
	now           time.Time
	queuedRows    map[string]int64 // at the provider, by upstream
	queuedTokens  map[modelKey]int64
	isSubmitting  map[string]bool              // by upstream, which takes one submission at a time
	isQueueFull   map[modelKey]bool            // an earlier queue did not fit, and may not be overtaken
	budgetWaits   map[string]*batch.NativeWait // by workspace, if an earlier queue may not be overtaken
	inactiveWaits map[string]*batch.NativeWait // by upstream
}

func (p *schedulingPass) addBatch(state *batchState) {
	for _, part := range state.parts {
		if part.IsOpen() {
			p.queuedRows[part.Upstream] += int64(part.RowCount)
			p.queuedTokens[modelKey{upstream: part.Upstream, model: part.UpstreamModel}] += part.Tokens
		}
	}
	for _, queue := range state.queues {
		if queue.isAssigned {
			p.isSubmitting[queue.assignedUpstream] = true
		}
	}
}

// getInactiveWait returns the wait reason of an upstream that is outside its active_hours.
func (p *schedulingPass) getInactiveWait(settings *config.Upstream) *batch.NativeWait {
	if p.inactiveWaits[settings.Name] == nil {
		suspension := settings.ActiveHours.DescribeWait(settings.ActiveHours.FindPeriod(p.now))
		p.inactiveWaits[settings.Name] = &batch.NativeWait{Suspension: suspension, Upstream: settings.Name}
	}
	return p.inactiveWaits[settings.Name]
}

// assignQueues visits the waiting queues in fair order. It marks those that may
// make a part as assigned, and sets the wait reason of the others.
func (s *scheduler) assignQueues(now time.Time) (assignments []assignment, hasWaitingRows bool) {
	pass := &schedulingPass{
		now:           now,
		queuedRows:    map[string]int64{},
		queuedTokens:  map[modelKey]int64{},
		isSubmitting:  map[string]bool{},
		isQueueFull:   map[modelKey]bool{},
		budgetWaits:   map[string]*batch.NativeWait{},
		inactiveWaits: map[string]*batch.NativeWait{},
	}
	var waiting []*modelQueue
	for _, state := range s.term.batches {
		pass.addBatch(state)
		for _, queue := range state.queues {
			if queue.isEmpty() || !state.record.IsRunnable(now) {
				queue.setWait(nil)
			} else if !queue.isAssigned {
				waiting = append(waiting, queue)
			}
		}
	}
	s.fairQueue.Sort(waiting)
	for _, queue := range waiting {
		next, wait := s.admitQueue(pass, queue)
		queue.setWait(wait)
		if next == nil {
			continue
		}
		queue.isAssigned = true
		queue.assignedUpstream = ""
		if !next.isTransfer() {
			queue.assignedUpstream = next.client.settings.Name
			pass.isSubmitting[queue.assignedUpstream] = true
		}
		s.fairQueue.RecordTurn(queue)
		assignments = append(assignments, *next)
	}
	return assignments, len(waiting) > 0
}

// admitQueue returns an assignment, or nil if queue must wait, and the wait reason to show.
func (s *scheduler) admitQueue(pass *schedulingPass, queue *modelQueue) (*assignment, *batch.NativeWait) {
	record := queue.batch.record
	route, isRouted := s.config.Get().Route(queue.model)
	if !isRouted {
		message := fmt.Sprintf("No route serves the model %q any more. Its rows wait until one does.", queue.model)
		wait := newWait(batch.WaitUpstreamDown, batch.ScopeModel, "", message)
		wait.Model = queue.model
		return nil, wait
	}
	if err := s.disk.Check(disk.Calls); err != nil {
		return nil, newWait(batch.WaitStalled, batch.ScopeServer, "", fmt.Sprintf("Results cannot be stored: %v.", err))
	}
	next := &assignment{queue: queue, record: record, route: route}
	settings := route.Upstream
	if settings.Mode != config.ModeNative || isRescueDue(record, settings, pass.now) {
		return next, nil
	}
	if !settings.ActiveHours.IsActive(pass.now) {
		return nil, pass.getInactiveWait(settings)
	}
	next.client = s.term.clients.getClient(settings.Name)
	if next.client == nil { // a concurrent reload has removed the upstream
		return nil, queue.wait
	}
	throttle := next.client.getThrottle(route.UpstreamModel)
	for _, delay := range []*backoff{&next.client.outage, &throttle.backoff, &queue.backoff, &queue.suspension} {
		if delay.isActive(pass.now) {
			return nil, delay.wait
		}
	}
	if queue.bisection.awaitsDecision() {
		return nil, queue.wait
	}
	if queue.awaitsPrimers(pass.now) {
		const message = "Rows wait until the provider has cached the prefixes that they share."
		return nil, newWait(batch.WaitProvider, batch.ScopeUpstream, settings.Name, message)
	}
	if isAdmitted, wait := s.checkBudget(pass, queue); !isAdmitted {
		return nil, wait
	}

	key := modelKey{upstream: settings.Name, model: route.UpstreamModel}
	freeRows := computeRemaining(settings.Native.QueuedRows, pass.queuedRows[key.upstream])
	freeTokens := computeRemaining(settings.Native.QueuedTokens, pass.queuedTokens[key])
	next.firstRowLimit = capacity{rows: freeRows, tokens: freeTokens}
	if pass.queuedTokens[key] == 0 { // otherwise a row larger than queued_tokens could never run
		next.firstRowLimit.tokens = math.MaxInt64
	}
	if pass.isQueueFull[key] || freeRows <= 0 || next.firstRowLimit.tokens < max(queue.firstRowUsage.tokens, 1) {
		pass.isQueueFull[key] = true
		return nil, newWait(
			batch.WaitProvider,
			batch.ScopeUpstream,
			key.upstream,
			"Rows wait for room in the provider's queue.",
		)
	}
	if pass.isSubmitting[key.upstream] {
		const message = "Rows wait for another submission to the provider."
		return nil, cmp.Or(queue.wait, newWait(batch.WaitProvider, batch.ScopeUpstream, key.upstream, message))
	}
	maxTokens := queue.bisection.sizeLimit.clampTokens(throttle.sizeLimit.clampTokens(freeTokens))
	next.limit = capacity{rows: freeRows, tokens: maxTokens}
	// The reason of an expired backoff remains visible until a part is accepted.
	return next, cmp.Or(next.client.outage.wait, throttle.backoff.wait, queue.backoff.wait, queue.suspension.wait)
}

// computeRemaining treats a limit of 0 as unlimited.
func computeRemaining(limit int, used int64) int64 {
	if limit == 0 {
		return math.MaxInt64
	}
	return int64(limit) - used
}
