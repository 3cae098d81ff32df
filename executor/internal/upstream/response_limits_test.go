package upstream

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func TestLargeResponseWaitsForMemoryBeyondTimeout(t *testing.T) {
	const responseBytes = 1 << 20
	text := strings.Repeat("x", responseBytes)
	plain := `{"choices":[{"message":{"content":"` + text + `"},"finish_reason":"stop"}]}`
	event := `data: {"choices":[{"delta":{"content":"` + text[:responseBytes/64] + `"}}]}` + "\n\n"
	for name, c := range map[string]struct {
		header http.Header
		body   string
	}{
		"sized":   {header: http.Header{"Content-Length": {strconv.Itoa(len(plain))}}, body: plain},
		"chunked": {body: plain},
		"streamed": {
			header: http.Header{"Content-Type": {"text/event-stream"}},
			body:   strings.Repeat(event, 64) + `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := startPipeServer(t, config.TypeOpenAI, config.StreamAuto, func(w http.ResponseWriter, _ byte, _ gjson.Result) {
				maps.Copy(w.Header(), c.header)
				fmt.Fprint(w, c.body)
			})
			s.client.maxResponseBytes = 2 * responseBytes
			pool := buffer.NewPool(responseBytes)
			other := pool.NewReservation(buffer.Responses, "other")
			_ = other.GrowTo(t.Context(), 2*responseBytes)
			waitTime := 2 * s.client.timeout
			time.AfterFunc(waitTime, other.Release)

			startedAt := time.Now()
			row := newRow(endpoint.Chat)
			row.Memory = pool.NewReservation(buffer.Responses, "own")
			outcome := s.client.callBaseURL(t.Context(), row)
			if outcome.Kind != Succeeded || time.Since(startedAt) < waitTime || row.Memory.GetHeldBytes() < responseBytes {
				t.Errorf("%s: %v after %v, with %d bytes reserved",
					name, outcome.Cause, time.Since(startedAt), row.Memory.GetHeldBytes())
			}
		})
	}
}
