package e2e_test

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// In these tests input is free, and an output token costs a hundredth of a cent.
const (
	outputPrice     = "price: {input: 0, output: 100}"
	tokensPerDollar = 10_000
	budgetRowCount  = 400
)

// budgetCase is a way to overspend a budget of $1.
type budgetCase struct {
	name string
	// getMaxTokens returns the limit of the row with index, which is also what each of its calls is billed.
	getMaxTokens func(index int) int
	// reply is the response to a call that generated tokenCount tokens. With nil it reports that usage.
	reply    func(tokenCount int) fake.Reply
	settings string // of the upstream
	// isFallback makes the rows name a model whose upstream is down, and that costs a hundredth as much.
	isFallback     bool
	hasSchema      bool
	isLimitIgnored bool // the rows ask for one token
	isEstimated    bool

	billedTokens atomic.Int64
}

func listBudgetCases() []*budgetCase {
	constant := func(int) int { return 200 }
	return []*budgetCase{
		{name: "one-in-ten-long", getMaxTokens: func(index int) int { return 5 + index%10/9*395 }},
		{name: "cheap-first", getMaxTokens: func(index int) int { return 1 + min(index/200, 1)*399 }},
		{name: "limit-ignored", getMaxTokens: func(int) int { return 2500 }, isLimitIgnored: true},
		{name: "fallback", getMaxTokens: constant, isFallback: true},
		{name: "schema-retries", getMaxTokens: constant, hasSchema: true},
		{name: "no-usage", getMaxTokens: constant, isEstimated: true, reply: func(tokenCount int) fake.Reply {
			const format = `{"choices":[{"message":{"content":%q},"finish_reason":"stop"}]}`
			return fake.Reply{Body: fmt.Sprintf(format, strings.Repeat("word", tokenCount))}
		}},
		{name: "gateway-timeouts", getMaxTokens: constant, settings: "stream: never", reply: func(int) fake.Reply {
			return fake.Reply{Status: http.StatusGatewayTimeout}
		}},
	}
}

func (c *budgetCase) respond(call fake.Call) fake.Reply {
	if call.IsControl {
		return newUsageReply(1, 0, 0)
	}
	tokenCount := int(gjson.Get(call.Body, "max_tokens").Int())
	if c.isLimitIgnored {
		tokenCount = c.getMaxTokens(0)
	}
	c.billedTokens.Add(int64(tokenCount))
	reply := newUsageReply(1, 0, tokenCount)
	if c.reply != nil {
		reply = c.reply(tokenCount)
	}
	reply.Delay = 10 * time.Millisecond
	return reply
}

func (c *budgetCase) formatKey() string { return "key-of-the-workspace-" + c.name }

func (c *budgetCase) formatRows() string {
	model := c.name
	if c.isFallback {
		model = "down"
	}
	var lines strings.Builder
	for index, id := range harness.IDs("row", budgetRowCount) {
		extra := `{"max_tokens":` + strconv.Itoa(c.getMaxTokens(index)) + ","
		if c.isLimitIgnored {
			extra = `{"max_tokens":1,`
		}
		if c.hasSchema {
			extra += `"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{"type":"object"}}},`
		}
		line := harness.Line(id, harness.Chat, extra+harness.ChatBody(model, harness.Prompt(id))[1:])
		if c.hasSchema {
			line = `{"barge_check_schema":true,` + line[1:]
		}
		lines.WriteString(line)
	}
	return lines.String()
}

func TestBudgetHoldsAcrossExecutors(t *testing.T) {
	t.Parallel()
	cases := listBudgetCases()
	down := fake.Start(t, fake.Options{Script: fake.Always(fake.Reply{Status: http.StatusServiceUnavailable})})
	upstreams := []string{fmt.Sprintf("down: {base_url: %q}", down.URL)}
	models := []string{"{name: down, upstream: down, fallback: fallback, price: {input: 0, output: 1}}"}
	var workspaces []string
	for _, c := range cases {
		upstream := fake.Start(t, fake.Options{Script: c.respond, CountOnly: true})
		upstreams = append(upstreams, fmt.Sprintf("%s: {base_url: %q, %s}", c.name, upstream.URL, c.settings))
		models = append(models, fmt.Sprintf("{name: %s, upstream: %[1]s, %s}", c.name, outputPrice))
		workspaces = append(
			workspaces,
			fmt.Sprintf("%s: {budget_usd: 1, keys: [{name: %[1]s, key: %s}]}", c.name, c.formatKey()),
		)
	}
	config := fmt.Sprintf("upstreams: {%s}\nmodels: [%s]\nworkspaces: {%s}\n",
		strings.Join(upstreams, ", "), strings.Join(models, ", "), strings.Join(workspaces, ", "))
	start := harness.NewServiceStarter(t, harness.StartNATS(t).ClientURL(), harness.Options{Config: config})
	server := start("gateway,ingest,notifier,executor")
	start("executor")

	batchIDs := make([]string, len(cases))
	for index, c := range cases {
		batchIDs[index] = server.As(c.formatKey()).Submit(c.formatRows()).ID
	}
	for index, c := range cases {
		client := server.As(c.formatKey())
		client.Await(batchIDs[index], c.name+" has spent its budget", func(batch harness.Batch) bool {
			billedUSD := float64(c.billedTokens.Load()) / tokensPerDollar
			return billedUSD > 1.05 || batch.Ended() || strings.Contains(batch.Get("waiting.message").Str, "has spent") &&
				math.Abs(batch.Get("cost_usd").Float()-billedUSD) < 0.01
		})
	}
	for index, c := range cases {
		if billedUSD := float64(c.billedTokens.Load()) / tokensPerDollar; billedUSD < 0.95 || billedUSD > 1.05 {
			t.Errorf("%s: the upstream billed $%g of a budget of $1", c.name, billedUSD)
		}
		for _, result := range server.As(c.formatKey()).Results(batchIDs[index]) {
			if result.Succeeded() && result.Get("generation.usage_estimated").Bool() != c.isEstimated {
				t.Fatalf("%s: usage_estimated is not %t in %s", c.name, c.isEstimated, result)
			}
		}
	}
}

func TestFailedAndAbortedCallsStayChargedAfterCrash(t *testing.T) {
	t.Parallel()
	invalid := newUsageReply(1, 0, 100)
	invalid.Body = strings.Replace(invalid.Body, `"stop"`, `"abort"`, 1)
	upstream := fake.Start(t, fake.Options{Script: func(call fake.Call) fake.Reply {
		switch {
		case call.IsControl:
			return newUsageReply(1, 0, 0)
		case call.Attempt == 1:
			return invalid
		}
		return fake.Reply{Until: make(chan struct{})}
	}})
	server := harness.Serve(t, harness.Options{
		Config: formatConfig(upstream, "", "models: [{name: m, upstream: main, "+outputPrice+"}]"),
	})
	body := `{"max_tokens":300,` + harness.ChatBody("m", harness.Prompt("a"))[1:]
	id := server.Submit(harness.Line("a", harness.Chat, body)).ID
	awaitCalls(t, upstream, 2)
	server.Await(id, "the failed call is charged", func(b harness.Batch) bool { return b.Get("cost_usd").Float() > 0 })
	server.Restart()
	awaitCalls(t, upstream, 3)
	server.DoOK(http.MethodPost, "/v1/batches/"+id+"/cancel?force=true", nil)

	harness.AssertEqual(t, "cents", toCents(server.AwaitStatus(id, "cancelled").Get("cost_usd").Float()), 1+3)
	result := server.Results(id)[0]
	harness.AssertEqual(t, "code", result.Get("error.code").Str, "batch_cancelled")
	harness.AssertEqual(t, "usage_estimated", result.Get("generation.usage_estimated").Bool(), true)
}
