package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// Every row and response is larger than limits.buffer_bytes, and every first attempt fails with a large response.
func TestWorkAboveBufferLimitCompletesAndFreesItsMemory(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("x", 600<<10)
	validText := `{"text":"` + padding + `"}`
	isResponding := make(chan struct{})
	upstream, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		if call.Attempt == 1 {
			return fake.Reply{Text: padding, Until: isResponding}
		}
		return fake.Reply{Text: validText}
	}, "", "limits: {buffer_bytes: 256KiB}")
	ids := harness.IDs("row", 4)
	var requests []string
	for _, id := range ids {
		requests = append(requests, fmt.Sprintf(`{"prompt":%q}`, harness.Prompt(id)))
	}
	requests[0] = fmt.Sprintf(`{"prompt":%q}`, harness.Prompt(ids[0])+padding)
	created := server.Create(
		`{"model":"m","schema":{"required":["text"]},"requests":[` + strings.Join(requests, ",") + `]}`,
	)
	harness.WaitUntil(t, "the call of the large row", func() bool { return upstream.Calls(ids[0]) == 1 })
	if rowBytes := server.Metrics().Sum("barge_buffer_used_bytes", `kind="rows"`); rowBytes < 500<<10 {
		t.Errorf("rows hold %v bytes", rowBytes)
	}
	close(isResponding)

	server.AwaitCompleted(created.ID, len(ids))
	for _, result := range server.Results(created.ID) {
		harness.AssertEqual(t, "whether the response is whole", result.Text() == validText, true)
	}
	rejected := server.Do(http.MethodPost, "/v1/batches",
		`{"model":"m","requests":[{"prompt":"p"}],"schema":{"pattern":"`+strings.Repeat(`\\pL{1000}`, 100)+`"}}`)
	harness.AssertContains(t, "the rejection of large patterns", rejected.String(), "400", "too complex")
	harness.WaitUntil(t, "every reservation to end", func() bool {
		metrics := server.Metrics()
		return metrics.Sum("barge_buffer_used_bytes") == 0 && metrics.Sum("barge_buffer_limit_bytes") == 256<<10
	})
}

func TestCostlySchemaCheckFailsItsRowAtOnce(t *testing.T) {
	t.Parallel()
	const depth = 3000
	upstream, server := startServer(t,
		fake.AllRows(fake.Reply{Text: strings.Repeat("[", depth) + strings.Repeat("]", depth)}))
	created := server.Create(`{"model":"m","schema":{"items":{"$ref":"#"}},"requests":[{"prompt":"p"}]}`)
	server.AwaitStatus(created.ID, "completed")
	harness.AssertEqual(t, "the error code", server.DeadLetters(created.ID)[0].ErrorCode, "schema_too_complex")
	harness.AssertEqual(t, "calls", upstream.Calls("p"), 1)
}
