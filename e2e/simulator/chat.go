package simulator

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/internal/gpumodel"
)

// ParsePrompt tokenizes the messages of a chat request's body.
func ParsePrompt(body string) gpumodel.Prompt {
	var text strings.Builder
	for _, message := range gjson.Get(body, "messages").ForEach {
		text.WriteString(message.Get("content").Str)
	}
	return gpumodel.NewPrompt(text.String())
}

// serveChat responds when the engine has finished the request. A stream has two chunks: at the first token and at the
// last.
func (r *Replica) serveChat(w http.ResponseWriter, httpRequest *http.Request) {
	var body strings.Builder
	body.Grow(int(max(httpRequest.ContentLength, 0)))
	if _, err := io.Copy(&body, httpRequest.Body); err != nil {
		return // the client disconnected while sending
	}
	request := r.options.OutputLengths.NewRequest(ParsePrompt(body.String()))
	if maxTokens := int(gjson.Get(body.String(), "max_tokens").Int()); maxTokens > 0 {
		request.OutputTokens = min(request.OutputTokens, maxTokens)
	}
	firstToken := make(chan struct{})
	finished := make(chan struct{})
	request.OnFirstToken = func() { close(firstToken) }
	request.OnFinish = func() { close(finished) }
	r.updateEngine(func() { r.engine.Add(request) })
	waitFor := func(event <-chan struct{}) (hasOccurred bool) {
		select {
		case <-event:
			return true
		case <-httpRequest.Context().Done():
			r.updateEngine(func() { r.engine.Abort(request) })
			return false
		}
	}

	const message = `{"role":"assistant","content":"simulated"}`
	if !gjson.Get(body.String(), "stream").Bool() {
		if waitFor(finished) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"object":"chat.completion","choices":[{"index":0,"message":%s,"finish_reason":"stop"}],%s}`,
				message, formatUsage(request))
		}
		return
	}
	if !waitFor(firstToken) {
		return
	}
	const chunkStart = `data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":`
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, chunkStart+message+"}]}\n\n")
	_ = http.NewResponseController(w).Flush() // waitFor detects a disconnect
	if waitFor(finished) {
		fmt.Fprint(w, chunkStart+`{},"finish_reason":"stop"}],`+formatUsage(request)+"}\n\ndata: [DONE]\n\n")
	}
}

func formatUsage(request *gpumodel.Request) string {
	return fmt.Sprintf(
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		request.Tokens, request.OutputTokens, request.Tokens+request.OutputTokens, request.CachedTokens,
	)
}
