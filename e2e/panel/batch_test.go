package panel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func parseRowNumber(call fake.Call) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(call.Row, "row-"))
	return n
}

func TestRunningBatchCanBeWatchedAndControlled(t *testing.T) {
	third := make(chan struct{})
	rest := make(chan struct{})
	w := startFixture(t, func(call fake.Call) fake.Reply {
		switch n := parseRowNumber(call); {
		case n == 3:
			return fake.Reply{Until: third}
		case n > 25:
			return fake.Reply{Until: rest}
		}
		return fake.Reply{}
	})
	p := w.openSignedInTab(t)
	p.waitForText(".empty", "No batches yet")
	ids := harness.IDs("row", 60)
	id := w.Create(withName("live", harness.Inline("m", ids...))).ID
	p.waitForText("td.progress", "24 of 60")
	p.pressControl("td a", "live")
	p.waitForTexts("tr:nth-child(-n+3) .row-link", "row-1", "row-2", "row-4")

	p.eval(buildFindScript("td button", "row-4") + ".focus()")
	close(third)
	p.waitForTexts("td .row-link", ids[:20]...)
	harness.AssertEqual(t, "the focus after a refresh", p.eval("document.activeElement.textContent"), "row-4")
	p.waitForValue("new Set(document.querySelector('.plot .line').getAttribute('points').split(' ')).size > 1", "true")
	p.pressControl("button", "Next")
	p.waitForTexts("td .row-link", ids[20:25]...)
	p.pressControl("button", "Previous")
	p.waitForTexts("td .row-link", ids[:20]...)
	p.fillField("row", "24")
	p.pressControl("[name=row]", "")
	p.waitForTexts(
		"td.prose",
		harness.Prompt("row-24"),
		fake.ExpectedText("row-24"),
		harness.Prompt("row-25"),
		fake.ExpectedText("row-25"),
	)
	p.assertFitsMobileViewport()

	p.pressControl("button", "Pause")
	p.waitForText(".notice", "Paused")
	p.pressControl("button", "Resume")
	p.pressControl("button", "Priority")
	p.fillField("priority", "9")
	p.pressControl("dialog button", "Save")
	p.waitForText(".title", "priority 9")
	harness.AssertEqual(t, "paused after a resume", w.Batch(id).Get("paused").Bool(), false)
	p.pressControl("button", "Cancel")
	p.pressControl("dialog button", "Cancel batch")
	p.waitForText("h1 + .badge", "Cancel")
	close(rest)
	p.waitForText("h1 + .badge", "Cancelled")

	harness.AssertEqual(t, "lines of JSONL", len(harness.ParseResults(t, p.fetchDownload("JSONL"))), 60)
	harness.AssertEqual(t, "lines of CSV", strings.Count(p.fetchDownload("CSV"), "\n"), 61)
	p.pressControl(".tabs button", "Dead letters")
	p.waitForText(".empty", "No dead letters")
	w.DoOK("DELETE", "/v1/files/"+w.Batch(id).OutputFileID, nil)
	p.runActions(chromedp.Reload())
	p.pressControl(".tabs button", "Results")
	p.waitForText(".empty", "was deleted or has expired")
	p.pressControl("button", "Delete")
	p.pressControl("dialog button", "Delete batch")
	p.waitForText(".empty", "No batches yet")

	w.Kill()
	p.waitForText(".stale", "cannot be reached")
}

func TestDeadLettersFallbacksAndWebhooks(t *testing.T) {
	var events atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { events.Add(1) }))
	t.Cleanup(receiver.Close)
	w := startFixture(t, func(call fake.Call) fake.Reply {
		switch n := parseRowNumber(call); {
		case call.IsControl:
		case n == 1 && call.Model == "m":
			return fake.Error(500, "server_error", "Out of memory.")
		case n == 5 || n == 29:
			return fake.Error(400, "invalid", "It was filtered.")
		case n%2 == 0:
			return fake.Error(400, "invalid", fmt.Sprintf("It has %d tokens too many.", n))
		}
		return fake.Reply{}
	})
	batch := harness.Inline("m", harness.IDs("row", 30)...)
	batch.WebhookURL = receiver.URL
	id := w.AwaitStatus(w.Create(batch).ID, "completed").ID
	p := w.openSignedInTab(t)
	p.openView("batches/" + id)
	p.waitForTexts("tr:first-child td.served span", "spare", "fallback")

	p.pressControl(".tabs button", "Dead letters")
	p.waitForTexts(".error-kind strong", "15", "2")
	p.waitForTexts("tr:nth-child(-n+4) .row-link", "row-2", "row-4", "row-5", "row-6")
	p.pressControl(".error-kind", "filtered")
	p.waitForTexts("td .row-link", "row-5", "row-29")
	p.pressControl(".error-kind", "too many")
	p.pressControl("button:enabled", "Next")
	p.waitForTexts("td .row-link", "row-22", "row-24", "row-26", "row-28", "row-30")
	harness.AssertEqual(t, "dead letters downloaded", len(harness.ParseResults(t, p.fetchDownload("JSONL"))), 17)

	p.pressControl(".tabs button", "Webhooks")
	p.waitForTexts("td.status .badge", "Delivered", "Delivered")
	before := events.Load()
	p.pressControl("td button", "Resend")
	harness.WaitUntil(t, "the event to come again", func() bool { return events.Load() > before })
	p.pressControl("button", "Show the secret")
	p.waitForTexts("dialog pre", w.DoOK("GET", "/v1/webhook_secret", nil).Get("secret").Str)
	p.pressControl("dialog button", "✕")

	w.upstream.SetScript(fake.Always(fake.Reply{}))
	p.pressControl("button", "Retry 17 rows")
	harness.AssertEqual(
		t,
		"the retry's counts",
		w.AwaitStatus(p.waitForBatchPage(id), "completed").Counts,
		harness.Counts{Total: 17, Completed: 17},
	)
}

func TestTheListPagesAndFilters(t *testing.T) {
	w := startFixture(t, nil)
	names := harness.IDs("batch", 27)
	for _, name := range names {
		w.AwaitStatus(w.Create(withName(name, harness.Inline("echo", "a"))).ID, "completed")
	}
	p := w.openSignedInTab(t)
	p.pressControl("button:enabled", "Next")
	p.waitForTexts("td .row-link", "batch-2", "batch-1")
	p.pressControl("button:enabled", "Previous")
	p.waitForTexts("tr:is(:first-child, :last-child) .row-link", "batch-27", "batch-3")

	w.upstream.SetScript(fake.Always(fake.Error(401, "invalid_api_key", "Incorrect API key provided.")))
	w.Create(withName("held", harness.Inline("spare", harness.IDs("row", 20)...)))
	p.waitForTexts("tr:first-child .row-link", "held")
	p.pressControl("a", "In progress")
	p.waitForTexts("td :is(.row-link, .badge)", "held", "Key rejected")
	p.pressControl("a", "Cancelled")
	p.waitForText(".empty", "No batch has this status")
}

func TestEachKeySeesOnlyItsWorkspace(t *testing.T) {
	w := startFixture(t, nil)
	ours := w.AwaitStatus(w.Create(withName("ours", harness.Inline("m", "a"))).ID, "completed")
	other := w.As(otherKey)
	theirs := other.AwaitStatus(other.Create(withName("theirs", harness.Inline("m", "b", "c"))).ID, "completed")

	p := openTab(t, w.URL).signIn(otherKey)
	p.waitForTexts("td .row-link", "theirs")
	p.openView("batches/" + ours.ID)
	p.waitForText(".empty", "No batch has the id")
	p.pressControl("nav a", "Usage")
	p.waitForTexts("td:is(:first-child, :nth-child(2), :last-child)", "m", "2", fmt.Sprintf("$%d.00", theirs.Usage.Total))
	p.waitForText(".notice", "The budget is used up")
	p.assertFitsMobileViewport()
	p.waitForTexts(".top-bar nav a", "Batches", "Schedules", "Usage")

	p.pressControl("button", "Sign out")
	p.signIn(adminKey)
	p.waitForTexts("td .row-link", "theirs", "ours")
	p.fillField("workspace", "default")
	p.waitForTexts("td .row-link", "ours")
	p.pressControl("td a", "ours")
	p.waitForTexts(".tabs button", "Dead letters", "Webhooks", "Details")
	p.pressControl("nav a", "Upstreams")
	p.waitForTexts("td.lead strong", "echo", "gpu", w.upstream.URL)
	p.assertFitsMobileViewport()
}

// The input spans several segments, so the requests of these dead letters are read concurrently.
func TestDistantDeadLettersKeepTheirOwnPrompts(t *testing.T) {
	w := startFixture(t, func(call fake.Call) fake.Reply {
		if !call.IsControl && parseRowNumber(call)%10 == 0 {
			return fake.Error(400, "invalid", "No.")
		}
		return fake.Reply{}
	})
	var lines strings.Builder
	for _, id := range harness.IDs("row", 40) {
		lines.WriteString(
			harness.Line(id, harness.Chat, harness.ChatBody("spare", id+" "+strings.Repeat("é", 60_000)+fake.Tag(id))),
		)
	}
	id := w.AwaitStatus(w.Submit(lines.String()).ID, "completed").ID
	page := w.DoOK("GET", "/panel/batches/"+id+"/rows?outcome=failed&from=11&limit=2", nil)
	harness.AssertEqual(t, "the rows and the next", page.Get("[data.#.row,next]").Raw, "[[20,30],40]")
	for _, row := range page.Get("data").Array() {
		harness.AssertEqual(
			t,
			"the clipped prompt",
			row.Get("request.prompt").Str,
			"row-"+row.Get("row").Raw+" "+strings.Repeat("é", 296)+"…",
		)
	}
}
