package fake

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strconv"
	"time"
)

// Script decides the reply to a call. It runs on many goroutines at once.
type Script func(Call) Reply

// Always gives every call the same reply.
func Always(reply Reply) Script { return func(Call) Reply { return reply } }

// AllRows gives every row the same reply, and lets control requests succeed.
func AllRows(reply Reply) Script {
	return func(call Call) Reply {
		if call.IsControl {
			return Reply{}
		}
		return reply
	}
}

// Reply specifies the response to a call. The zero value is an immediate success.
type Reply struct {
	// Status defaults to 200. Any other gets an error body, unless Body is set.
	Status int
	Header http.Header
	// Body replaces the whole body, and need not be JSON.
	Body string
	// Text is the generated text. The default is ExpectedText(call.Row).
	Text string
	// Embed returns the embedding of one of Call.InputRows, as a JSON array. The default has three numbers.
	Embed func(row string) string
	// Truncated ends the response as if it had reached max_tokens.
	Truncated bool
	// Pretty indents the body and ends its lines with CRLF.
	Pretty bool

	// Until, if set, blocks the call until it is closed or the client disconnects.
	Until <-chan struct{}
	// Delay is how long the call occupies its slot.
	Delay time.Duration
	// Drop closes the connection without a response.
	Drop bool
}

// ExpectedText returns the default generated text for row.
func ExpectedText(row string) string { return "The answer to " + row }

// Error returns a reply in OpenAI's error envelope, with code as its type and code.
func Error(status int, code, message string) Reply {
	body := appendTemplate(nil, `{"error":{"message":$,"type":$,"param":null,"code":$}}`, message, code, code)
	return Reply{Status: status, Body: string(body)}
}

// RetryAfter returns the reply with a Retry-After header.
func (r Reply) RetryAfter(seconds int) Reply {
	r.Header = http.Header{"Retry-After": {strconv.Itoa(seconds)}}
	return r
}

func (r Reply) isSuccess() bool { return r.Status == 0 || r.Status == http.StatusOK }

// wait blocks for Until and Delay. It returns false if ctx ends first.
func (r Reply) wait(ctx context.Context) bool {
	if r.Until != nil {
		select {
		case <-r.Until:
		case <-ctx.Done():
			return false
		}
	}
	if r.Delay > 0 {
		select {
		case <-time.After(r.Delay):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

var jsonType = []string{"application/json"}

func (r Reply) write(w http.ResponseWriter, body []byte) {
	w.Header()["Content-Type"] = jsonType
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	_, _ = w.Write(body) // fails only if the client disconnected
}
