// Package echo is the protocol of the built-in model, which responds with the
// last user message and makes no HTTP request.
package echo

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json/jsontext"
	"fmt"
	"math"

	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/executor/internal/upstream/openai"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// responseFormats has a format string for each endpoint. Its arguments are the quoted text, its
// token count, twice that count, and the Unix time.
var responseFormats = map[string]string{
	endpoint.Chat: `{"id":"chatcmpl-echo","object":"chat.completion","created":%[4]d,"model":"echo",` +
		`"choices":[{"index":0,` +
		`"message":{"role":"assistant","content":%[1]s,"refusal":null},"logprobs":null,"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":%[2]d,"completion_tokens":%[2]d,"total_tokens":%[3]d}}`,
	endpoint.Completions: `{"id":"cmpl-echo","object":"text_completion","created":%[4]d,"model":"echo",` +
		`"choices":[{"index":0,` +
		`"text":%[1]s,"logprobs":null,"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":%[2]d,"completion_tokens":%[2]d,"total_tokens":%[3]d}}`,
	endpoint.Responses: `{"id":"resp_echo","object":"response","created_at":%[4]d,"model":"echo",` +
		`"status":"completed","error":null,` +
		`"output":[{"id":"msg_echo","type":"message","role":"assistant","status":"completed",` +
		`"content":[{"type":"output_text","text":%[1]s,"annotations":[]}]}],` +
		`"parallel_tool_calls":true,"tool_choice":"auto","tools":[],` +
		`"usage":{"input_tokens":%[2]d,"input_tokens_details":{"cached_tokens":0},"output_tokens":%[2]d,` +
		`"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%[3]d}}`,
	endpoint.Messages: `{"id":"msg_echo","type":"message","role":"assistant","model":"echo",` +
		`"content":[{"type":"text","text":%[1]s,"citations":null}],"stop_reason":"end_turn","stop_sequence":null,` +
		`"usage":{"input_tokens":%[2]d,"output_tokens":%[2]d}}`,
	endpoint.Images:     imageResponseFormat,
	endpoint.ImageEdits: imageResponseFormat,
	endpoint.Rerank:     `{"model":"echo","results":[{"index":0,"relevance_score":1}],"usage":{"total_tokens":%[2]d}}`,
	endpoint.Score:      `{"model":"echo","data":[{"index":0,"object":"score","score":1}],"usage":{"total_tokens":%[2]d}}`,
}

const imageResponseFormat = `{"created":%[4]d,"data":[{"revised_prompt":%[1]s,"b64_json":` + // one pixel
	`"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="}]}`

// echoProtocol is a driver.Responder. It embeds OpenAI's protocol for the methods
// that describe a server, none of which takes part in a call.
type echoProtocol struct{ driver.Protocol }

// New returns the protocol of the built-in upstream.
func New(settings *config.Upstream) driver.Protocol {
	return echoProtocol{Protocol: openai.New(settings)}
}

// Respond counts each word as one token.
func (echoProtocol) Respond(row driver.Request) []byte {
	request := gjson.ParseBytes(row.Body)
	switch row.Endpoint {
	case endpoint.Embeddings:
		return buildEmbeddings(request)
	case endpoint.Moderations:
		const item = `,{"flagged":false,"categories":{},"category_scores":{}}`
		items := strings.Repeat(item, len(protocol.ListInputs(request)))
		return fmt.Appendf(nil, `{"id":"modr-echo","model":"echo","results":[%s]}`, items[1:])
	default:
		text := extractLastUserText(request)
		quoted, _ := jsontext.AppendQuote(nil, text) // the only error is invalid UTF-8, which is replaced
		tokens := countWords(text)
		return fmt.Appendf(nil, responseFormats[row.Endpoint], quoted, tokens, 2*tokens, time.Now().Unix())
	}
}

func countWords(text string) (words int) {
	for range strings.FieldsSeq(text) {
		words++
	}
	return words
}

func extractLastUserText(request gjson.Result) string {
	var content gjson.Result
	for _, field := range [...]string{"messages", "input", "prompt"} {
		content = request.Get(field)
		if content.Exists() {
			break
		}
	}
	for _, turn := range content.Array() {
		if turn.Get("role").Str == "user" {
			content = turn.Get("content")
		}
	}
	var texts []string
	for _, part := range content.Array() {
		if part.IsObject() {
			part = part.Get("text")
		}
		if part.Type == gjson.String {
			texts = append(texts, part.Str)
		}
	}
	return strings.Join(texts, "\n")
}

// buildEmbeddings derives each vector from a hash, so that equal inputs have equal vectors.
func buildEmbeddings(request gjson.Result) []byte {
	const dimensions = 8
	var (
		items  []string
		tokens int
	)
	isBase64 := request.Get("encoding_format").Str == "base64"
	for i, input := range protocol.ListInputs(request) {
		var (
			numbers []string
			packed  []byte
		)
		digest := sha256.Sum256([]byte(input.String()))
		for _, b := range digest[:dimensions] {
			value := float32(b)/128 - 1
			numbers = append(numbers, strconv.FormatFloat(float64(value), 'g', -1, 32))
			packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(value))
		}
		vector := "[" + strings.Join(numbers, ",") + "]"
		if isBase64 {
			vector = `"` + base64.StdEncoding.EncodeToString(packed) + `"`
		}
		items = append(items, fmt.Sprintf(`{"object":"embedding","index":%d,"embedding":%s}`, i, vector))
		tokens += countWords(input.String())
	}
	return fmt.Appendf(
		nil,
		`{"object":"list","model":"echo","data":[%s],"usage":{"prompt_tokens":%[2]d,"total_tokens":%[2]d}}`,
		strings.Join(items, ","),
		tokens,
	)
}
