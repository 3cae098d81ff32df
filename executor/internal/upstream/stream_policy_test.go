package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// failAfter fails a request in one of forms after delay, and completes any other.
func failAfter(forms string, delay time.Duration, status int, body string) respondFunc {
	return func(w http.ResponseWriter, form byte, _ gjson.Result) {
		if !strings.ContainsRune(forms, rune(form)) {
			writeCompletion(w, form)
			return
		}
		time.Sleep(delay)
		writeFailure(w, status, body)
	}
}

func TestFormFollowsServer(t *testing.T) {
	const auto, minute = config.StreamAuto, time.Minute
	cutPlain := failAfter("p", minute, 504, "")
	growingDelay := minute
	for name, test := range map[string]struct {
		mode     config.StreamMode
		respond  respondFunc
		expected string // see callInSequence
	}{
		"a healthy server":    {auto, failAfter("", 0, 0, ""), "p+ p+"},
		"always":              {config.StreamAlways, failAfter("", 0, 0, ""), "o+ o+"},
		"never":               {config.StreamNever, cutPlain, "p- p- p-"},
		"cut with 504":        {auto, cutPlain, "po+ po+ o+"},
		"cut with 524":        {auto, failAfter("p", 100*time.Second, 524, ""), "po+ po+ o+"},
		"cut with 502":        {auto, failAfter("p", minute, 502, ""), "p- po+ o+"},
		"cut with a 503 page": {auto, failAfter("p", minute, 503, "<html>"), "p- po+ o+"},
		"cut with 463":        {auto, failAfter("p", time.Second, 463, "{}"), "p- po+ o+"},
		"cut by a close":      {auto, failAfter("p", minute, 0, ""), "p- po+ o+"},
		"a prompt 504":        {auto, failAfter("pso", 100*time.Millisecond, 504, ""), "p- p- p-"},
		"a slow 400":          {auto, failAfter("pso", minute, 400, "{}"), "p- p- p-"},
		"a slow 429":          {auto, failAfter("pso", minute, 429, "{}"), "p- p- p-"},
		"a slow model error":  {auto, failAfter("pso", minute, 500, "{}"), "p- p- p-"},
		"a slow bad row":      {auto, failAfter("pso", minute, 502, ""), "p- po- o- o-"},
		"failures at any age": {auto, func(w http.ResponseWriter, form byte, body gjson.Result) {
			growingDelay += 2 * time.Second
			failAfter("pso", growingDelay, 502, "")(w, form, body)
		}, "p- p- p- p-"},
		"streaming is required": {
			auto, failAfter("p", 0, 400, "Requests with max_tokens > 4096 must have stream=true"), "po+ o+",
		},
		"an error about an upstream": {auto, failAfter("pso", 0, 400, "the upstream requires a prompt"), "p- p-"},
		"stream is ignored": {config.StreamAlways, func(w http.ResponseWriter, _ byte, _ gjson.Result) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "\n"+plainCompletion)
		}, "o+ o+"},
		"an unrequested stream": {auto, func(w http.ResponseWriter, _ byte, _ gjson.Result) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, streamedCompletion)
		}, "p+"},
		"options are rejected":       {config.StreamAlways, failAfter("o", 0, 422, "extra input"), "os+ s+ s+"},
		"always, and it is rejected": {config.StreamAlways, failAfter("so", 0, 400, "no stream"), "os- os-"},
		"bad rows":                   {config.StreamAlways, failAfter("so", 0, 400, "too long"), "os- os- os- os- o- o-"},
		"cut, and streaming is rejected": {auto, func(w http.ResponseWriter, form byte, body gjson.Result) {
			if form != 'p' {
				writeFailure(w, 400, "invalid")
				return
			}
			failAfter("p", time.Second, 504, "")(w, form, body)
		}, "pos- p- p-"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := startPipeServer(t, config.TypeOpenAI, test.mode, test.respond)
			actual := s.callInSequence(t, len(strings.Fields(test.expected)), newRow(endpoint.Chat))
			if actual != test.expected {
				t.Errorf("%s: calls are %q, expected %q", name, actual, test.expected)
			}
		})
	}
}

func TestLargeAnthropicRequestIsStreamedUnlessRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPipeServer(
			t,
			config.TypeAnthropic,
			config.StreamAuto,
			func(w http.ResponseWriter, form byte, body gjson.Result) {
				if form != 'p' && body.Get("model").Str == "old" {
					writeFailure(w, 400, "invalid")
					return
				}
				fmt.Fprint(w, `{"id":"a","content":[{"type":"text","text":"ok"}],"stop_reason":"end_turn"}`)
			},
		)
		for _, test := range []struct {
			endpoint, model, maxTokens, expected string
		}{
			{endpoint.Messages, "m", "21333", "p+"},
			{endpoint.Messages, "old", "21334", "sp+ p+"},
			{endpoint.Messages, "m", "21334", "s+ s+"},
			{endpoint.Chat, "m", "21334", "s+"},
		} {
			row := newRow(test.endpoint)
			row.Body = []byte(strings.Replace(chatBody, "9", test.maxTokens, 1))
			row.UpstreamModel = test.model
			if actual := s.callInSequence(t, len(strings.Fields(test.expected)), row); actual != test.expected {
				t.Errorf("%v: calls are %q", test, actual)
			}
		}
	})
}

func TestLowerFormIsLearnedAgainAfterItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPipeServer(t, config.TypeOpenAI, config.StreamAlways, failAfter("o", time.Millisecond, 400, "invalid"))
		for range 2 * maxFailedTrials {
			if successCount := s.callConcurrently(t, 10, 0); successCount != 10 {
				t.Fatalf("%d of 10 calls succeeded", successCount)
			}
			s.takeForms()
			if actual := s.callInSequence(t, 1, newRow(endpoint.Chat)); actual != "s+" {
				t.Fatalf("the next call is %q", actual)
			}
			time.Sleep(lowerFormDuration)
		}
	})
}

func TestConcurrentCutsCostFewAttempts(t *testing.T) {
	for _, test := range []struct {
		status               int
		interval             time.Duration
		expectedSuccessCount int
	}{
		{504, 0, 20},
		{502, 0, 0},                // as a crash would
		{502, 4 * time.Second, 12}, // those that end more than half of a minute after the first
	} {
		synctest.Test(t, func(t *testing.T) {
			s := startPipeServer(t, config.TypeOpenAI, config.StreamAuto, failAfter("p", time.Minute, test.status, ""))
			if actual := s.callConcurrently(t, 20, test.interval); actual != test.expectedSuccessCount {
				t.Errorf("%+v: %d calls succeeded", test, actual)
			}
			if actual := s.callConcurrently(t, 20, test.interval); actual != 20 {
				t.Errorf("%+v: %d of the next 20 calls succeeded", test, actual)
			}
		})
	}
}

func TestLongerSuccessDisprovesCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		isBad := false
		s := startPipeServer(t, config.TypeOpenAI, config.StreamAuto, func(w http.ResponseWriter, form byte, _ gjson.Result) {
			isBad = !isBad
			time.Sleep(time.Minute)
			if isBad {
				writeFailure(w, 502, "")
				return
			}
			time.Sleep(time.Minute)
			writeCompletion(w, form)
		})
		if actual := s.callInSequence(t, 5, newRow(endpoint.Chat)); actual != "p- p+ p- p+ p-" {
			t.Errorf("calls are %q", actual)
		}
	})
}

func TestCrashAtSteadyAgeCountsAsLostConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s *pipeServer
		s = startPipeServer(t, config.TypeOpenAI, config.StreamAuto, func(w http.ResponseWriter, _ byte, _ gjson.Result) {
			time.Sleep(time.Minute)
			s.isDown.Store(true)
			writeFailure(w, 0, "")
		})
		for range 3 {
			s.isDown.Store(false)
			kind := s.client.callBaseURL(t.Context(), newRow(endpoint.Chat)).Kind
			if forms := s.takeForms(); kind != ConnectionLost || len(forms) != 1 {
				t.Errorf("kind is %s after the requests %q", kind.ErrorType(), forms)
			}
		}
	})
}

func TestOpenConnectionAfterLastEventDoesNotDelayCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startPipeServer(
			t,
			config.TypeOpenAI,
			config.StreamAlways,
			func(w http.ResponseWriter, form byte, _ gjson.Result) {
				writeCompletion(w, form)
				_ = http.NewResponseController(w).Flush()
				<-t.Context().Done()
			},
		)
		startedAt := time.Now()
		if actual := s.callInSequence(t, 1, newRow(endpoint.Chat)); actual != "o+" || time.Since(startedAt) > maxDrainTime {
			t.Errorf("the call is %q after %s", actual, time.Since(startedAt))
		}
	})
}
