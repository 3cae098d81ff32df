package anthropic_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func newErrorReply(status int, kind, message string) fake.Reply {
	return fake.Reply{
		Status: status,
		Body:   fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%q},"request_id":"req_up"}`, kind, message),
	}
}

func TestRowsPassThroughWithTheirVersionAndBetas(t *testing.T) {
	f := newFixture(t, "")
	for _, version := range []string{"2023-06-01", "2026-10-21"} {
		params := newBatchParams(claude, version)
		id := f.createBatch(
			params,
			option.WithHeader("anthropic-version", version),
			option.WithHeader("anthropic-beta", "one"),
			option.WithHeaderAdd("anthropic-beta", "two"),
		).ID
		f.checkSucceeded(id, []string{version})

		calls := f.claude.Log()
		call := calls[len(calls)-1]
		sent, err := params.Requests[0].Params.MarshalJSON()
		harness.RequireNoError(f, err)
		harness.AssertEqual(f, "the body", call.Body, string(sent))
		harness.AssertEqual(f, "the path", call.Path, "/v1/messages")
		harness.AssertEqual(f, "the version", call.Header.Get("Anthropic-Version"), version)
		harness.AssertEqual(f, "the betas", call.Header.Get("Anthropic-Beta"), "one,two")
		headers := fmt.Sprint(call.Header)
		harness.AssertEqual(
			f,
			"which keys went upstream",
			[2]bool{strings.Contains(headers, "upstream-key"), strings.Contains(headers, harness.Key)},
			[2]bool{true, false},
		)
	}
}

func TestUpstreamFailureDoesNotFailRows(t *testing.T) {
	spendLimit := fake.Reply{
		Status: 429,
		Body: `{"type":"error","error":{"type":"rate_limit_error","message":"Spent.",` +
			`"details":{"error_code":"enforced_spend_limit_reached"}}}`,
	}
	for name, c := range map[string]struct {
		reply  fake.Reply
		reason string
	}{
		"overloaded":       {newErrorReply(529, "overloaded_error", "Overloaded"), "upstream_down"},
		"rate limited":     {newErrorReply(429, "rate_limit_error", "Slow down.").RetryAfter(1), "rate_limited"},
		"bad key":          {newErrorReply(401, "authentication_error", "invalid x-api-key"), "upstream_auth"},
		"payment required": {newErrorReply(402, "billing_error", "Pay."), "upstream_billing"},
		"no credit": {
			newErrorReply(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
			"upstream_billing",
		},
		"own spend limit": {
			newErrorReply(400, "invalid_request_error", "You have reached your specified API usage limits."),
			"upstream_billing",
		},
		"enforced spending": {spendLimit, "upstream_billing"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			ids := harness.IDs("r", 20)
			f.claude.SetScript(fake.Always(c.reply))
			id := f.createBatch(newBatchParams(claude, ids...)).ID
			f.barge.AwaitWaiting(id, c.reason)
			f.claude.SetScript(nil)
			f.checkSucceeded(id, ids)
		})
	}
}

func TestMessagesRunOnAnOpenAIUpstream(t *testing.T) {
	f := newFixture(t, "")
	ids := harness.IDs("r", 5)
	id := f.createBatch(newBatchParams(gpt, ids...)).ID
	var input int64
	for _, result := range f.checkSucceeded(id, ids) {
		input += result.Result.Message.Usage.InputTokens
	}
	harness.AssertEqual(f, "the batch's input tokens", f.barge.Batch(id).Usage.Input, input)
	call := f.gpt.Log()[0]
	harness.AssertEqual(f, "the path", call.Path, "/v1/chat/completions")
	harness.AssertEqual(f, "the roles", gjson.Get(call.Body, "messages.#.role").Raw, `["system","user"]`)
}

func TestChatRowsRunOnAnAnthropicUpstream(t *testing.T) {
	f := newFixture(t, "")
	ids := harness.IDs("r", 5)
	for i, result := range f.barge.CheckSucceeded(f.barge.Submit(harness.Lines(claude, ids...)).ID, ids).Results {
		harness.AssertEqual(
			f,
			"the response text",
			[2]string{result.Body.Get("object").Str, result.Text()},
			[2]string{"chat.completion", fake.ExpectedText(ids[i])},
		)
	}
	call := f.claude.Log()[0]
	harness.AssertEqual(f, "the path", call.Path, "/v1/messages")
	harness.AssertEqual(
		f,
		"whether a version and max_tokens were sent",
		call.Header.Get("Anthropic-Version") != "" && gjson.Get(call.Body, "max_tokens").Int() > 0,
		true,
	)
}

func TestMessagesFallBackAcrossDialects(t *testing.T) {
	f := newFixture(t, "  - {name: first, upstream: anthropic, fallback: gpt}\n")
	ids := harness.IDs("r", 10)
	f.claude.SetScript(fake.Always(newErrorReply(529, "overloaded_error", "Overloaded")))
	id := f.createBatch(newBatchParams("first", ids...)).ID
	f.checkSucceeded(id, ids)
	for _, result := range f.barge.Results(id) {
		harness.AssertEqual(
			f,
			"the generation",
			result.Get("generation.[model,upstream,fallback]").Raw,
			`["gpt","openai",true]`,
		)
	}
}

func TestChatRowsFallBackAcrossDialects(t *testing.T) {
	f := newFixture(t, "  - {name: first, upstream: openai, fallback: claude}\n")
	ids := harness.IDs("r", 10)
	f.gpt.SetScript(fake.Always(fake.Reply{Status: 503}))
	for _, result := range f.barge.CheckSucceeded(f.barge.Submit(harness.Lines("first", ids...)).ID, ids).Results {
		harness.AssertEqual(
			f,
			"the result",
			result.Get("[response.body.object,generation.model,generation.fallback]").Raw,
			`["chat.completion","claude",true]`,
		)
	}
}
