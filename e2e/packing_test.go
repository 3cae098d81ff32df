package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestEmbeddingsShareCallsAndKeepTheirOwnResults(t *testing.T) {
	t.Parallel()
	const rowCount, maxInputs, badRow = 300, 20, "row-123"
	embed := func(row string) string { return "[" + strings.TrimPrefix(row, "row-") + "]" }
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		switch {
		case call.IsControl:
			return fake.Reply{}
		case len(call.InputRows) > maxInputs:
			return fake.Reply{Status: http.StatusTeapot}
		case slices.Contains(call.InputRows, badRow):
			return fake.Error(http.StatusBadRequest, "too_long", "an input is too long")
		default:
			return fake.Reply{Embed: embed}
		}
	})
	ids := harness.IDs("row", rowCount)
	request := harness.Inline(harness.Model, ids...)
	request.Endpoint = "/v1/embeddings"
	outcome := server.Check(server.Create(request).ID, "completed", ids)
	harness.AssertEqual(t, "failed rows", outcome.Counts.Failed, 1)
	for _, result := range outcome.Results {
		harness.AssertEqual(t, "attempts of "+result.CustomID, result.Get("generation.attempts").Int(), 1)
		if result.CustomID != badRow {
			expected := `[{"object":"embedding","index":0,"embedding":` + embed(result.CustomID) + `}]`
			harness.AssertEqual(t, "data", result.Body.Get("data").Raw, expected)
			harness.AssertEqual(t, "prompt_tokens", result.Body.Get("usage.prompt_tokens").Int(),
				result.Get("generation.usage.input_tokens").Int())
		}
	}
	packedRowCount := int(outcome.Get("savings.packed_rows").Int())
	harness.AssertEqual(t, "savings.packed_rows", packedRowCount, rowCount-1-upstream.Stats().Succeeded)
	harness.AssertEqual(t, "some rows shared a call", packedRowCount > 0, true)
}
