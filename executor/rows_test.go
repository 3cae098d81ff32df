package executor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/rows"
)

func TestEveryRowRunsOnceAndRecordsItsGeneration(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, func(c serverCall) { c.respond(c.model) })
	cfg := newConfig(server.url)
	cfg.Models[0].UpstreamModel = "org/m"
	cfg.Models[0].Price = &config.Price{Input: 1, Output: 10}
	b := newFixture(t, cfg).submitBatch(makeChatRows(300))

	actual := b.assertResults(noRowFails)[7]
	assertFields(t, actual.line, map[string]string{
		"custom_id": "r7", "response.status_code": "200", "response.body.choices.0.message.content": "org/m",
		"generation.row": "7", "generation.model": "m", "generation.upstream": "main", "generation.attempts": "1",
		"generation.request_hash": rows.RequestHash(rows.DefaultEndpoint, rows.ParseLine([]byte(b.lines[6])).Body),
	})
	if actual.Usage != (batch.Usage{Input: 3, Output: 2}) || actual.Cost != 23_000 || server.countCalls() != 300 {
		t.Errorf("usage %v, cost %d, %d calls", actual.Usage, actual.Cost, server.countCalls())
	}
}

func TestLargeRowsAndResponsesArePassedByReference(t *testing.T) {
	t.Parallel()
	longText := strings.Repeat("a", 1<<20)
	server := newFakeServer(t, func(c serverCall) { c.respond(fmt.Sprint(c.row, longText)) })
	lines := makeChatRows(3)
	lines[1] = strings.Replace(lines[1], `"content":"`, `"content":"`+strings.Repeat(" ", 1<<20), 1)
	actual := newFixture(t, newConfig(server.url)).submitBatch(lines).assertResults(noRowFails)[2]
	if actual.line.Get("response.body.choices.0.message.content").Str != "2"+longText {
		t.Error("the stored response differs from the one sent")
	}
}

func TestDuplicateDeliveryIsNotRunAgain(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	server := newFakeServer(t, func(c serverCall) { c.respondAfter(release) })
	b := newFixture(t, newConfig(server.url)).submitBatch(makeChatRows(2))
	waitUntil(t, "both run", func() bool { return server.countInFlight() == 2 })
	b.publishRows()
	close(release)
	b.assertResults(noRowFails)
	b.publishRows()
	b.assertResults(noRowFails)
	if server.countCalls() != 2 {
		t.Errorf("%d calls for 2 rows", server.countCalls())
	}
}

func TestSchemaMismatchesAreRetriedAndBilled(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, func(c serverCall) {
		if c.row == 1 && c.attempt == 2 {
			c.respond(`{"n":1}`)
		} else {
			c.respond(`{"n":"one"}`)
		}
	})
	lines := makeChatRows(2)
	for i := range lines {
		lines[i] = strings.Replace(
			lines[i],
			`"body":{`,
			`"barge_check_schema":true,"body":{"response_format":{"type":"json_schema",`+
				`"json_schema":{"name":"n","schema":{"type":"object","properties":{"n":{"type":"integer"}}}}},`,
			1,
		)
	}
	actual := newFixture(t, newConfig(server.url)).submitBatch(lines).assertResults(func(row int) bool { return row == 2 })
	assertFields(t, actual[1].line, map[string]string{"generation.attempts": "2", "generation.usage.output_tokens": "4"})
	assertFields(t, actual[2].line, map[string]string{
		"error.code":                              "schema_mismatch",
		"generation.usage.output_tokens":          "6",
		"response.body.choices.0.message.content": `{"n":"one"}`,
	})
}

func TestAnthropicRowsAreCheckedAndTranslated(t *testing.T) {
	t.Parallel()
	server := newFakeServer(t, respondOK)
	makeRow := func(params string) string {
		return `{"custom_id":"a","url":"/v1/messages","body":{"messages":[{"role":"user","content":"1"}],` + params + `}}`
	}
	actual := newFixture(t, newConfig(server.url)).submitBatch([]string{
		makeRow(`"model":"m","max_tokens":5`), makeRow(`"model":"echo","max_tokens":5`),
		makeRow(`"model":"m"`), makeRow(`"max_tokens":5`), makeRow(`"model":"m","max_tokens":5,"container":"c"`),
	}).assertResults(func(row int) bool { return row > 2 })

	assertFields(t, actual[1].line, map[string]string{
		"response.body.content.0.text": "ok", "response.body.usage.output_tokens": "2",
	})
	assertFields(t, actual[2].line, map[string]string{"response.body.content.0.text": "1"})
	for row, field := range map[int]string{3: "max_tokens", 4: "model", 5: "container"} {
		assertFields(t, actual[row].line, map[string]string{
			"response.status_code": "400", "response.body.error.type": "invalid_request_error",
		})
		if !strings.Contains(actual[row].Cause.Message, field) {
			t.Errorf("row %d does not name %s: %s", row, field, actual[row].Cause.Message)
		}
	}
	if server.countCalls() != 1 {
		t.Errorf("%d calls, expected 1", server.countCalls())
	}
}

func TestBadRowsBecomeDeadLetters(t *testing.T) {
	t.Parallel()
	respondHTML := func(c serverCall) { fmt.Fprint(c, "<html>") }
	for name, test := range map[string]struct {
		rowCount, firstBad, lastBad int
		fail                        func(serverCall)
		attempts, code              string
	}{
		"400": {rowCount: 20, firstBad: 1, lastBad: 20, fail: failWith(400, "no"), attempts: "1", code: "http_400"},
		"500 for the only row": {
			rowCount: 1, firstBad: 1, lastBad: 1, fail: failWith(500, "no"), attempts: "3", code: "http_500",
		},
		"500 for the last 40": {
			rowCount: 100, firstBad: 61, lastBad: 100, fail: failWith(500, "no"), attempts: "3", code: "http_500",
		},
		"not JSON": {rowCount: 20, firstBad: 3, lastBad: 3, fail: respondHTML, attempts: "3", code: "invalid_response"},
		"504":      {rowCount: 60, firstBad: 3, lastBad: 3, fail: failWith(504, "no"), attempts: "3", code: "http_504"},
		"dropped":  {rowCount: 60, firstBad: 3, lastBad: 3, fail: dropConnection, attempts: "3", code: "connection_lost"},
		"403 for the model": {
			rowCount: 5, firstBad: 0, lastBad: 5, fail: failWith(403, "no access to model `m`"), // 0 is the control request
			attempts: "0", code: "http_403",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			isBad := func(row int) bool { return test.firstBad <= row && row <= test.lastBad }
			server := newFakeServer(t, func(c serverCall) {
				if isBad(c.row) {
					test.fail(c)
				} else {
					c.respond("ok")
				}
			})
			cfg := newConfig(server.url)
			cfg.Upstreams["main"].MaxConcurrency = 1 // so that a good row follows a bad row's first call
			b := newFixture(t, cfg).createBatch(makeChatRows(test.rowCount))
			b.publishRowsInMessagesOf(test.rowCount)
			actual := b.assertResults(isBad)[test.lastBad]
			assertFields(t, actual.line, map[string]string{"generation.attempts": test.attempts})
			callCount := server.readCounter(func() int { return server.callsByRow[test.lastBad] })
			if actual.Cause.Code != test.code || test.firstBad > 0 && fmt.Sprint(callCount) != test.attempts {
				t.Errorf("cause %v after %d calls, expected %s after %s", actual.Cause, callCount, test.code, test.attempts)
			}
		})
	}
}
