package native

import (
	"slices"
	"testing"
	"time"

	"github.com/barge/barge/executor/internal/upstream"
	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/native"
	"github.com/barge/barge/shared/promptcache"
)

// newPrimedQueue returns a queue whose rows all share a prefix, and whose rows 2 to 4 share a longer one. The open
// part primerPart has its primer.
func newPrimedQueue(now time.Time) (queue *modelQueue, primerPart *native.Part) {
	outer := &promptcache.Group{Prefix: 1}
	inner := &promptcache.Group{Prefix: 2, Parent: outer, Depth: 1}
	primerPart = &native.Part{ID: "primers", State: native.Running}
	queue = &modelQueue{batch: &batchState{parts: []*native.Part{primerPart}}, rows: []int{1, 2, 3, 4}}
	queue.applyGrouping(&promptcache.Grouping{
		Order:  []int32{0, 1, 2, 3},
		Groups: []*promptcache.Group{outer, inner, inner, inner},
	}, &cachePlan{maxCosts: []batch.Money{10, 10, 10, 10}})
	queue.cache.primerPartID = primerPart.ID
	queue.cache.primerCreatedAt = now
	return queue, primerPart
}

func TestRowsAreMarkedOnlyWhileTheirPrimerIsRecent(t *testing.T) {
	now := time.Now()
	queue, primerPart := newPrimedQueue(now)
	cache := &queue.cache
	if primers := cache.selectPrimers(queue.rows, queue.rows, now); !slices.Equal(primers, []int{2}) {
		t.Errorf("primers %v, expected row 2 for both prefixes", primers)
	}
	next := &assignment{queue: queue, route: config.Route{Upstream: config.NewUpstream("u", config.TypeAnthropic)}}
	assertPrefixCount := func(row int, age time.Duration, expected int) {
		t.Helper()
		hints := cache.buildHints(row, &native.Part{ID: "next"}, next, now.Add(age))
		if len(hints.Prefixes) != expected || hints.IsLongLived {
			t.Errorf("row %d after %s: %+v, expected %d prefixes", row, age, hints, expected)
		}
	}
	assertPrefixCount(3, 0, 0)
	cache.recordOutcome(2, primerPart, &upstream.Outcome{})
	assertPrefixCount(1, time.Minute, 1)
	assertPrefixCount(3, time.Minute, 2)
	assertPrefixCount(3, maxPrimerAge, 0)
	if primers := cache.selectPrimers([]int{3, 4}, []int{3, 4}, now.Add(maxPrimerAge)); primers != nil {
		t.Errorf("primers %v for two rows", primers)
	}
}

func TestQueueStopsWaitingForSlowPrimers(t *testing.T) {
	now := time.Now()
	queue, _ := newPrimedQueue(now)
	if !queue.awaitsPrimers(now) || queue.awaitsPrimers(now.Add(maxPrimerAge)) {
		t.Errorf("the wait does not end after %s", maxPrimerAge)
	}
}

func TestGroupIsPrimedOnlyIfTheBudgetCoversItsReads(t *testing.T) {
	now := time.Now()
	queue, _ := newPrimedQueue(now)
	for budget, expected := range map[batch.Money][]int{-5: nil, 29: nil, 30: {1}, 40: {2}} {
		affordable := queue.cache.plan.selectAffordableRows(queue.rows, budget)
		actual := queue.cache.selectPrimers(affordable, affordable, now)
		if len(affordable) == 0 || !slices.Equal(actual, expected) {
			t.Errorf("budget %d: primers %v among %v, expected %v", budget, actual, affordable, expected)
		}
	}
}
