package native_test

import (
	"testing"

	"github.com/barge/barge/e2e/harness"
)

func TestDuplicateAndReusedRowsAreNotSentToTheProvider(t *testing.T) {
	t.Parallel()
	f := newFixture(t, openAI, fixtureOptions{})
	ids := []string{"a", "b", "a.2"}
	first := f.CheckSucceeded(f.Create(harness.InlineAtTemperatureZero(ids...)).ID, ids)
	harness.AssertEqual(t, "reused_count with a duplicate", first.Get("reused_count").Int(), 1)

	ids = []string{"c", "b", "c.2", "a"}
	create := harness.InlineAtTemperatureZero(ids...)
	create.ReuseBatchIDs = []string{first.ID}
	second := f.CheckSucceeded(f.Create(create).ID, ids)
	harness.AssertEqual(t, "reused_count with a source", second.Get("reused_count").Int(), 3)
	harness.AssertEqual(t, "rows at the provider", f.model.Stats().Calls, 3)
	harness.AssertEqual(t, "direct calls", f.provider.Stats().DirectCalls, 0)
}
