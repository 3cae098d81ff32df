package export

import (
	"io"
	"strings"
	"testing"

	"github.com/barge/barge/shared/protocol/endpoint"
)

func BenchmarkWrite(b *testing.B) {
	text := strings.Repeat("Label this ticket, please. ", 17)
	input := []byte(
		`{"custom_id":"a","body":{"model":"m","messages":[{"role":"user","content":"` + text + `"}]},` +
			`"source":{"id":"a","prompt":"` + text + `"}}`,
	)
	for _, c := range []struct{ name, url, body string }{
		{"chat", endpoint.Chat, `{"id":"c","object":"chat.completion","model":"m","choices":[{"index":0,` +
			`"message":{"role":"assistant","content":"` + text +
			`"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":9}}`},
		{
			"embedding", endpoint.Embeddings,
			`{"object":"list","data":[{"index":0,"embedding":[` + strings.Repeat("-0.0123456789,", 1535) + `0]}],"model":"m"}`,
		},
	} {
		line := []byte(
			`{"id":"batch_req_1","custom_id":"a","response":{"status_code":200,"request_id":"r","body":` +
				c.body + `},"error":null,` +
				`"generation":{"row":1,"model":"m","upstream":"u","attempts":1,"request_hash":"0123456789abcdef",` +
				`"usage":{"input_tokens":9,"output_tokens":9}}}`,
		)
		b.Run(c.name, func(b *testing.B) {
			w := newTestWriter(b, io.Discard, CSV, newInput(c.url, []string{"id", "prompt"}))
			b.ReportAllocs()
			for b.Loop() {
				if err := w.Write(input, line); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
