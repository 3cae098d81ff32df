package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestPrefixGroupingSurvivesCrash(t *testing.T) {
	t.Parallel()
	const documents, questions = 10, 8
	upstream := fake.Start(t, fake.Options{CachedDocuments: 1, Script: replyAfterCalls(20, hangingReply)})
	server := harness.Serve(t, harness.Options{Config: formatConfig(upstream, "max_concurrency: 1")})
	ids := harness.IDs("row", documents*questions)
	var file strings.Builder
	for row, id := range ids {
		document := strings.Repeat(fmt.Sprintf("document %d ", row%documents), 100)
		file.WriteString(harness.Line(id, harness.Chat, fmt.Sprintf(
			`{"model":%q,"messages":[{"role":"system","content":%q},{"role":"user","content":%q}]}`,
			harness.Model,
			document,
			harness.Prompt(id),
		)))
	}
	id := server.Submit(file.String()).ID
	server.AwaitCompleted(id, 20)
	server.Kill()
	upstream.SetScript(nil)
	server.Restart()

	server.CheckSucceeded(id, ids)
	stats := upstream.Stats()
	harness.AssertAtMost(t, "calls", stats.Calls, len(ids)+1)
	harness.AssertEqual(t, "cache misses", stats.Calls-stats.CacheHits, documents)
}
