package upstream

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/translate"
)

func TestRejectedCacheAdditionsFailNoRow(t *testing.T) {
	for name, test := range map[string]struct {
		rejected          string
		status            int
		expectedCallCount int32 // for 5 rows
		expectedKind      Kind
	}{
		"nothing":           {"absent", 400, 5, Succeeded},
		"a breakpoint":      {"prompt_cache_breakpoint", 400, 3*2 + 2, Succeeded},
		"a list as content": {`"content":[`, 500, 3*2 + 2, Succeeded},
		"a key":             {"prompt_cache_key", 422, 3*3 + 2, Succeeded},
		"the row":           {"Hello", 400, 5 * 3, Rejected},
	} {
		var callCount atomic.Int32
		client := newTestClient(t, func(w http.ResponseWriter, r *http.Request) {
			callCount.Add(1)
			if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(test.rejected)) {
				http.Error(w, "Extra inputs are not permitted", test.status)
				return
			}
			_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}`)
		}, func(settings *config.Upstream) { settings.Server = translate.ServerOpenAI })
		row := newRow(endpoint.Messages)
		row.Body = []byte(strings.Replace(chatBody, `"hi there"`, `[{"type":"text","text":"Hello","cache_control":{}}]`, 1))
		row.Cache.Key = "key"
		for range 5 {
			if outcome := client.callBaseURL(t.Context(), row); outcome.Kind != test.expectedKind {
				t.Errorf("%s: %+v", name, outcome.Cause)
			}
		}
		if callCount.Load() != test.expectedCallCount {
			t.Errorf("%s: %d calls, expected %d", name, callCount.Load(), test.expectedCallCount)
		}
	}
}
