// Package fairqueue defines the order in which batches are served, in proxy and
// native mode: by priority, then round robin among workspaces, then round robin
// among the batches of each workspace.
package fairqueue

import (
	"cmp"
	"iter"
	"slices"
)

// Key holds the attributes that order an item.
type Key struct {
	Priority int
	// Upstream scopes the turns of Workspace, so that a turn at one upstream
	// does not cost the workspace its turn at another.
	Upstream  string
	Workspace string
	Batch     string
}

type workspaceKey struct{ upstream, workspace string }

func (k Key) workspaceKey() workspaceKey {
	return workspaceKey{upstream: k.Upstream, workspace: k.Workspace}
}

// Queue orders items of type T. It retains the last turn of each workspace and
// batch but not the items, so the order stays fair even if every call serves a
// single item. It is not safe for concurrent use.
type Queue[T any] struct {
	getKey         func(T) Key
	turnCount      uint64
	workspaceTurns map[workspaceKey]uint64
	batchTurns     map[string]uint64
}

// New returns a Queue that orders items by getKey.
func New[T any](getKey func(T) Key) *Queue[T] {
	return &Queue[T]{
		getKey:         getKey,
		workspaceTurns: map[workspaceKey]uint64{},
		batchTurns:     map[string]uint64{},
	}
}

// Sort puts the item to serve next first. Items with equal keys keep their order.
func (q *Queue[T]) Sort(items []T) {
	type rankedItem struct {
		Key
		item                     T
		index                    int
		workspaceTurn, batchTurn uint64
	}
	ranked := make([]rankedItem, len(items))
	order := make([]*rankedItem, len(items))
	for i, item := range items {
		key := q.getKey(item)
		ranked[i] = rankedItem{
			Key: key, item: item, index: i,
			workspaceTurn: q.workspaceTurns[key.workspaceKey()], batchTurn: q.batchTurns[key.Batch],
		}
		order[i] = &ranked[i]
	}
	slices.SortFunc(order, func(a, b *rankedItem) int {
		switch { // cmp.Or would evaluate every comparison
		case a.Priority != b.Priority:
			return cmp.Compare(b.Priority, a.Priority)
		case a.workspaceTurn != b.workspaceTurn:
			return cmp.Compare(a.workspaceTurn, b.workspaceTurn)
		case a.workspaceTurn == 0 && a.workspaceKey() != b.workspaceKey():
			return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Upstream, b.Upstream))
		case a.batchTurn != b.batchTurn:
			return cmp.Compare(a.batchTurn, b.batchTurn)
		default:
			return cmp.Or(cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.index, b.index))
		}
	})
	for i, entry := range order {
		items[i] = entry.item
	}
}

// RecordTurn moves the workspace and the batch of item behind their peers.
func (q *Queue[T]) RecordTurn(item T) {
	key := q.getKey(item)
	q.turnCount++
	q.workspaceTurns[key.workspaceKey()] = q.turnCount
	q.batchTurns[key.Batch] = q.turnCount
}

// DeleteBatch frees the state of a batch that has stopped.
func (q *Queue[T]) DeleteBatch(batchID string) { delete(q.batchTurns, batchID) }

// Rotate sorts items and yields them in round-robin order. An item is yielded
// again until isDone returns true after its turn, and a priority starts when all
// higher ones are done. The caller calls RecordTurn for each item that it serves.
func (q *Queue[T]) Rotate(items []T, isDone func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		q.Sort(items)
		for _, level := range splitRuns(items, func(item T) int { return q.getKey(item).Priority }) {
			workspaces := splitRuns(level, func(item T) workspaceKey { return q.getKey(item).workspaceKey() })
			for len(workspaces) > 0 {
				item := workspaces[0][0]
				if !yield(item) {
					return
				}
				batches := workspaces[0][1:]
				workspaces = workspaces[1:]
				if !isDone(item) {
					batches = append(batches, item)
				}
				if len(batches) > 0 {
					workspaces = append(workspaces, batches)
				}
			}
		}
	}
}

// splitRuns copies items into runs of consecutive items with equal getGroup values.
func splitRuns[T any, G comparable](items []T, getGroup func(T) G) (runs [][]T) {
	for i, item := range items {
		if i == 0 || getGroup(items[i-1]) != getGroup(item) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], item)
	}
	return runs
}
