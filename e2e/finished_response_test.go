package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// unfinishedBodies are 200 responses that hold no finished response, by endpoint.
var unfinishedBodies = map[string][]string{
	harness.Chat: {
		`{"choices":[{"message":{"content":"The ans"},"finish_reason":"abort"}]}`,
		`{"choices":[{"message":{"content":""},"finish_reason":"error"}]}`,
		`{"choices":[{"message":{"content":"The"},"error":{"code":502,"message":"provider failed"}}]}`,
		`{"choices":[]}`,
	},
	"/v1/completions":        {`{"choices":[{"text":"The ans","finish_reason":"insufficient_system_resource"}]}`},
	"/v1/responses":          {`{"status":"cancelled","output":[]}`, `{"status":"queued","output":[]}`},
	"/v1/embeddings":         {`{"data":[]}`, `{"data":[{"embedding":[null,null]}]}`},
	"/v1/moderations":        {`{"results":[]}`},
	"/v1/images/generations": {`{"data":[{}]}`},
}

func TestUnfinishedResponseIsRetriedOnEveryEndpoint(t *testing.T) {
	t.Parallel()
	upstream, server := startWithConfig(t, nil, "embedding_batch_size: 1")
	for url, bodies := range unfinishedBodies {
		bodies = append([]string{`{}`, `{"object":"error"}`}, bodies...)
		ids := harness.IDs(strings.ReplaceAll(url, "/", "-"), len(bodies))
		bodyByRow := map[string]string{}
		for i, id := range ids {
			bodyByRow[id] = bodies[i]
		}
		upstream.SetScript(func(call fake.Call) fake.Reply {
			if call.Attempt == 1 {
				return fake.Reply{Body: bodyByRow[call.Row]}
			}
			return fake.Reply{}
		})
		request := harness.Inline(harness.Model, ids...)
		request.Endpoint = url
		for _, result := range server.CheckSucceeded(server.Create(request).ID, ids).Results {
			harness.AssertEqual(t, "attempts after "+bodyByRow[result.CustomID], result.Get("generation.attempts").Int(), 2)
		}
	}
}

func TestResponseThatNeverFinishesIsADeadLetterWithItsBody(t *testing.T) {
	t.Parallel()
	body := `{"choices":[{"message":{"content":"The ans"},"finish_reason":"abort"}],"usage":{"prompt_tokens":5}}`
	_, server := startWithConfig(t, replyToRows(fake.Reply{Body: body}, "row-2"), "max_attempts: 2")
	ids, file := generateRows(3)
	id := server.AwaitStatus(server.Submit(file).ID, "completed").ID
	deadLetters := server.DeadLetters(id)
	harness.AssertEqualSlices(t, "dead letters", harness.CustomIDs(deadLetters), ids[1:2])
	harness.AssertEqual(t, "error code", deadLetters[0].ErrorCode, "unfinished_response")
	harness.AssertEqual(t, "body", deadLetters[0].Body.Raw, body)
	harness.AssertEqual(t, "input tokens of both attempts", deadLetters[0].Get("generation.usage.input_tokens").Int(), 10)
}

func TestFewerEmbeddingsThanInputsIsUnfinished(t *testing.T) {
	t.Parallel()
	_, server := startWithConfig(
		t,
		fake.Always(fake.Reply{Body: `{"data":[{"index":0,"embedding":[1]}]}`}),
		"max_attempts: 1",
	)
	line := harness.Line("a", "/v1/embeddings", `{"model":"m","input":["one","two"]}`)
	id := server.Create(harness.NewBatch{InputFileID: server.Upload("rows.jsonl", line)}).ID
	result := server.Check(id, "completed", []string{"a"}).Results[0]
	harness.AssertContains(t, "the error", result.Get("error.message").Str, "1 embeddings for 2 inputs")
}

func TestIncompleteResponsesAreStoredAndCountedByKind(t *testing.T) {
	t.Parallel()
	choiceByKind := map[string]string{
		"truncated": `{"message":{"content":"The ans"},"finish_reason":"length"}`,
		"empty":     `{"message":{"content":""},"finish_reason":"stop"}`,
		"refused":   `{"message":{"content":null,"refusal":"No."},"finish_reason":"stop"}`,
		"filtered":  `{"message":{"content":null},"finish_reason":"content_filter"}`,
	}
	upstream, server := startServer(t, func(call fake.Call) fake.Reply {
		kind, _, _ := strings.Cut(call.Row, "-")
		if choice, found := choiceByKind[kind]; found {
			return fake.Reply{Body: `{"choices":[` + choice + `]}`}
		}
		return fake.Reply{}
	})
	countByKind := map[string]int{"truncated": 4, "empty": 3, "refused": 2, "filtered": 1}
	ids := []string{"-whole"}
	for kind, count := range countByKind {
		ids = append(ids, harness.IDs(kind, count)...)
	}
	id := server.Create(harness.Inline(harness.Model, ids...)).ID
	for _, result := range server.CheckSucceeded(id, ids).Results {
		kind, _, _ := strings.Cut(result.CustomID, "-")
		harness.AssertEqual(t, "kind of "+result.CustomID, result.Get("generation.incomplete").Str, kind)
	}
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, len(ids))
	metrics := server.Metrics()
	server.Restart()
	for kind, count := range countByKind {
		harness.AssertEqual(t, kind+" rows", server.Batch(id).Get("incomplete_counts."+kind).Int(), int64(count))
		harness.AssertEqual(t, kind+" metric", metrics.Sum("barge_incomplete_rows_total", `kind="`+kind+`"`), float64(count))
	}
}

func TestSuccessfulResponseIsNeverRedacted(t *testing.T) {
	t.Parallel()
	const key = "not-needed-here"
	text := fmt.Sprintf("A key is %s.", key)
	_, server := startWithConfig(t, fake.Always(fake.Reply{Text: text}), "api_key: "+key)
	harness.AssertEqual(t, "text", server.RunBatch(harness.Model, "a").Results[0].Text(), text)
}

func TestTranslatedRowsAcceptEveryFinishedReason(t *testing.T) {
	t.Parallel()
	const thinking = `[{"type":"thinking","thinking":[{"type":"text","text":"So"}]},{"type":"text","text":"Hi"}]`
	_, server := startWithConfig(t, func(call fake.Call) fake.Reply {
		const format = `{"choices":[{"message":{"content":%s},"finish_reason":%q}]}`
		return fake.Reply{Body: fmt.Sprintf(format, thinking, call.Row)}
	}, "max_attempts: 1")
	for reason, expected := range map[string]string{
		"stop_sequence": "end_turn", "model_length": "max_tokens", "repetition": "max_tokens", "abort": "",
	} {
		params := strings.Replace(harness.ChatBody(harness.Model, harness.Prompt(reason)), "{", `{"max_tokens":9,`, 1)
		created := server.DoOK("POST", "/v1/messages/batches", `{"requests":[{"custom_id":"a","params":`+params+`}]}`)
		result := server.Results(server.AwaitStatus(created.Get("id").Str, "completed").ID)[0]
		harness.AssertEqual(t, "stop_reason for "+reason, result.Body.Get("stop_reason").Str, expected)
		harness.AssertEqual(t, "success for "+reason, result.Succeeded(), expected != "")
		if result.Succeeded() {
			harness.AssertEqual(t, "thinking", result.Body.Get("content.0.thinking").Str, "So")
		}
	}
}
