package translate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

// About 600 bytes each.
var (
	sampleText = strings.Repeat(
		`A barge carries \"bulk\" goods along rivers and canals, slowly and at little cost.\n`,
		5,
	)
	plainChat = `{"model":"small","max_tokens":256,"temperature":0.2,"messages":[{"role":"system",` +
		`"content":"Summarize the text in one line."},{"role":"user","content":"` + sampleText + `"}]}`
	plainMessages = `{"model":"small","max_tokens":256,"temperature":0.2,` +
		`"system":"Summarize the text in one line.","messages":[{"role":"user","content":"` + sampleText + `"}]}`
	plainCompletion = `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"small",` +
		`"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"` + sampleText[:336] +
		`"}}],"usage":{"prompt_tokens":90,"completion_tokens":80,"total_tokens":170}}`
	plainMessage = `{"id":"msg_1","type":"message","role":"assistant","model":"small","content":[{"type":"text",` +
		`"text":"` + sampleText + `"}],"stop_reason":"end_turn","stop_sequence":null,"usage":{"input_tokens":90,` +
		`"output_tokens":80}}`
)

func BenchmarkRequest(b *testing.B) {
	for target, row := range map[protocol.Dialect]string{protocol.Anthropic: plainChat, protocol.OpenAI: plainMessages} {
		b.Run("to_"+string(target), func(b *testing.B) {
			body := []byte(row)
			endpoint := endpointOf(otherDialect(target))
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, _, err := translate.Request(endpoint, body, translate.Target{Dialect: target}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkResponse(b *testing.B) {
	for from, response := range map[protocol.Dialect]string{protocol.Anthropic: plainMessage,
		protocol.OpenAI: plainCompletion} {
		b.Run("from_"+string(from), func(b *testing.B) {
			body := []byte(response)
			endpoint := endpointOf(otherDialect(from))
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, err := translate.Response(endpoint, from, body, time.Time{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
