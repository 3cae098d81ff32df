package e2e_test

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

// newUsageReply returns a chat response that reports the given token counts.
func newUsageReply(input, cached, output int) fake.Reply {
	return fake.Reply{Body: fmt.Sprintf(`{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`,
		input, output, cached)}
}

func toCents(usd float64) int { return int(math.Round(usd * 100)) }

func getSpentCents(client *harness.Client) int {
	return toCents(client.DoOK(http.MethodGet, "/v1/usage", nil).Get("spent_usd").Float())
}

func TestCostUsesPriceOfServingModel(t *testing.T) {
	t.Parallel()
	response := newUsageReply(1_000_000, 400_000, 100_000)
	_, second, server := startTwoUpstreams(t, func(call fake.Call) fake.Reply {
		switch {
		case call.IsControl:
			return fake.Reply{}
		case call.Row == "row-3":
			return serverError
		default:
			return response
		}
	}, "{name: m, upstream: first, fallback: small, price: {input: 10, cached_input: 1, output: 30}}",
		"{name: small, upstream: second, price: {input: 1, output: 2}}")
	second.SetScript(fake.Always(response))
	ids, file := generateRows(3)
	outcome := server.CheckSucceeded(server.Submit(file).ID, ids)
	const big, small = 600 + 40 + 300, 100 + 20
	harness.AssertEqual(t, "cost", toCents(outcome.Get("cost_usd").Float()), 2*big+small)
	harness.AssertEqual(t, "cached tokens", outcome.Get("usage.input_tokens_details.cached_tokens").Int(), 1_200_000)

	server.DoOK(http.MethodDelete, "/v1/batches/"+outcome.ID, nil) // spend stays counted
	server.Restart()
	harness.AssertEqual(t, "spent", getSpentCents(server.Client), 2*big+small)
	byModel := map[string]int{}
	for _, day := range server.DoOK(http.MethodGet, "/v1/usage", nil).Get("data").Array() {
		byModel[day.Get("model").Str] += toCents(day.Get("cost_usd").Float())
	}
	harness.AssertEqual(t, "by model", [2]int{byModel["m"], byModel["small"]}, [2]int{2 * big, small})
	tomorrow := time.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly)
	harness.AssertEqual(
		t,
		"days from tomorrow",
		server.DoOK(http.MethodGet, "/v1/usage?from="+tomorrow, nil).Get("data.#").Int(),
		0,
	)
}

// formatBudgetConfig returns a configuration in which the workspace "red" has a budget of usd.
func formatBudgetConfig(upstream *fake.Upstream, usd int) string {
	return formatConfig(upstream, "",
		"models: [{name: m, upstream: main, price: {input: 1, output: 10}}, {name: unpriced, upstream: main}]",
		fmt.Sprintf("workspaces: {red: {budget_usd: %d, keys: [{name: ci, key: %s}]}}", usd, redKey))
}

func TestBudgetBlocksRowsUntilRaised(t *testing.T) {
	t.Parallel()
	reply := newUsageReply(5000, 0, 500)
	upstream := fake.Start(t, fake.Options{Script: fake.Always(reply)})
	server := harness.Serve(t, harness.Options{Config: formatBudgetConfig(upstream, 10)})
	red := server.As(redKey)
	assertRejected(t, tryCreate(red, harness.Inline("unpriced", "a")), http.StatusBadRequest, "unpriced", "price")

	first, firstIDs := createBatch(red, "first", 1100, 0) // neither fits the budget alone
	second, secondIDs := createBatch(red, "second", 1100, 0)
	assertBlocked := func() {
		t.Helper()
		red.AwaitWaiting(first, "budget")
		red.AwaitWaiting(second, "budget")
		runBarrierBatch(server.Client) // another workspace is not blocked
		if callCount := upstream.Stats().Calls - upstream.Calls("marker"); callCount < 950 || callCount > 1050 {
			t.Fatalf("got %d calls on a budget of 1,000 rows, expected 950 to 1,050", callCount)
		}
	}
	assertBlocked()
	server.Restart()
	red = server.As(redKey)
	assertBlocked()

	server.Reload(formatBudgetConfig(upstream, 30))
	red.CheckSucceeded(first, firstIDs)
	red.CheckSucceeded(second, secondIDs)
	harness.AssertEqual(t, "spent", getSpentCents(red), 2200)
}

func TestSpentBudgetStartsNoNewBatch(t *testing.T) {
	t.Parallel()
	upstream := fake.Start(t, fake.Options{Script: fake.Always(newUsageReply(1_000_000, 0, 1))})
	server := harness.Serve(t, harness.Options{Config: formatBudgetConfig(upstream, 1)})
	red := server.As(redKey)
	id, ids := createBatch(red, "spender", 1, 0)
	red.CheckSucceeded(id, ids)
	red.DoOK(http.MethodDelete, "/v1/batches/"+id, nil)

	late, _ := createBatch(red, "late", 5, 0)
	red.AwaitWaiting(late, "budget")
	runBarrierBatch(server.Client)
	harness.AssertEqual(t, "calls", upstream.Stats().Calls, 2)
}
