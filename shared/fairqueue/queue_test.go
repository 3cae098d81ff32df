package fairqueue_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/shared/fairqueue"
)

func getKey(key fairqueue.Key) fairqueue.Key { return key }

func TestOrderIsIndependentOfTheTurnsServedPerRotation(t *testing.T) {
	for _, turnsPerRotation := range []int{1, 2, 3, 100} {
		keys := []fairqueue.Key{
			{Batch: "a", Workspace: "one"},
			{Batch: "b", Workspace: "one"},
			{Batch: "c", Workspace: "two"},
			{Batch: "U", Workspace: "three", Priority: 5},
			{Batch: "z", Workspace: "one", Priority: -1},
		}
		remainingRows := map[string]int{"a": 3, "b": 2, "c": 3, "U": 2, "z": 1}
		isDone := func(key fairqueue.Key) bool { return remainingRows[key.Batch] == 0 }
		queue := fairqueue.New(getKey)
		var actual strings.Builder
		for len(keys) > 0 {
			for key := range queue.Rotate(keys, isDone) {
				queue.RecordTurn(key)
				remainingRows[key.Batch]--
				actual.WriteString(key.Batch)
				if actual.Len()%turnsPerRotation == 0 {
					break
				}
			}
			keys = slices.DeleteFunc(keys, isDone)
		}
		if expected := "UUacbcacbaz"; actual.String() != expected {
			t.Errorf("%d turns per rotation: order %s, expected %s", turnsPerRotation, actual.String(), expected)
		}
	}
}

func TestTurnAtOneUpstreamDoesNotDelayTheWorkspaceAtAnother(t *testing.T) {
	served := fairqueue.Key{Upstream: "slow", Workspace: "one", Batch: "a"}
	waiting := fairqueue.Key{Upstream: "slow", Workspace: "two", Batch: "b"}
	queue := fairqueue.New(getKey)
	queue.RecordTurn(served)
	queue.RecordTurn(fairqueue.Key{Upstream: "fast", Workspace: "two", Batch: "c"})
	keys := []fairqueue.Key{served, waiting}
	queue.Sort(keys)
	if keys[0] != waiting {
		t.Errorf("first key is %+v, expected %+v", keys[0], waiting)
	}
}
