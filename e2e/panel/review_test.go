package panel_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

const rowLinks = "td .row-link"

func TestResultsAreFilteredSearchedAndCompared(t *testing.T) {
	w := startFixture(t, func(call fake.Call) fake.Reply {
		n := parseRowNumber(call)
		tone := "warm"
		switch {
		case n == 7 && call.Model == "spare":
			return fake.Error(400, "too_long", "No room.")
		case n%4 == 0 && call.Model == "m":
			tone = "cold"
		}
		return fake.Reply{Text: fmt.Sprintf(`{"tone":%q,"urgent":%v,"why":"Été <b>%d</b>"}`, tone, n == 2, n)}
	})
	type createRequest struct {
		InputFileID string          `json:"input_file_id"`
		Models      []string        `json:"models"`
		Schema      json.RawMessage `json:"schema"`
	}
	table := "id,prompt\nblank,\n"
	for _, id := range harness.IDs("row", 12) {
		table += id + "," + id + "\n"
	}
	id := w.AwaitStatus(w.Create(createRequest{
		InputFileID: w.Upload("Q3 tickets.csv", table), Models: []string{"m", "spare"},
		Schema: json.RawMessage(`{"type":"object","properties":{"tone":{"enum":["warm","cold"]},` +
			`"urgent":{"type":"boolean"},"why":{"type":"string"}}}`),
	}).ID, "completed").ID
	w.Create(withName("other", harness.Inline("echo", "a")))

	p := w.openSignedInTab(t)
	p.waitForTexts(rowLinks, "other", "Q3 tickets.csv")
	p.fillField("search", "TICKETS q3")
	p.waitForTexts(rowLinks, "Q3 tickets.csv")
	p.pressControl("td a", "tickets")
	p.waitForTexts("th", "Row", "Prompt", "tone", "urgent", "why", "Served by")
	p.waitForTexts("tr:nth-child(3) td.field-value", "warm", "false", "Été <b>1</b>")
	p.waitForTexts("[aria-label=tone] button", "warm975%11100%", "cold325%00%")
	p.waitForTexts("[aria-label=Outcome] button", "All", "Complete 23", "Failed 1", "Skipped 2")
	p.assertFitsMobileViewport()

	p.pressControl(".distribution button", "cold")
	p.waitForTexts(rowLinks, "row-4@m", "row-8@m", "row-12@m")
	p.pressControl(".chip", "tone: cold")
	p.pressControl(".chip", "Failed")
	p.waitForTexts(rowLinks, "row-7@spare")
	p.pressControl(".chip", "Side by side")
	p.waitForTexts("td.model-answers", "tone: warmurgent: falsewhy: Été <b>7</b>", "too_longNo room.")
	p.assertFitsMobileViewport()
	p.pressControl(".chip", "All")
	p.pressControl("button:enabled", "Next")
	p.waitForTexts("td.row-id", "row-10", "row-11", "row-12")

	p.pressControl(".chip", "List")
	p.fillField("model_filter", "spare")
	p.fillField("search", "éTÉ <B>1")
	p.waitForTexts(rowLinks, "row-1@spare", "row-10@spare", "row-11@spare", "row-12@spare")
	p.runActions(chromedp.Reload())
	p.waitForTexts("td mark", "Été <b>1", "Été <b>1", "Été <b>1", "Été <b>1")
	p.fillField("search", "prompt_tokens") // in every line's JSON, but in no text
	p.waitForText(".empty", "No finished row matches")

	disposition := w.DoOK("GET", "/v1/batches/"+id+"/results?format=csv", nil).Header.Get("Content-Disposition")
	harness.AssertEqual(t, "the download's name", disposition, "attachment; filename=Q3_tickets_results.csv")
}

func TestRetriedRowsAreMergedAndNotOfferedAgain(t *testing.T) {
	const errorCodes = "abcdefghijklm"
	var isRepaired atomic.Bool
	w := startFixture(t, func(call fake.Call) fake.Reply {
		switch n := parseRowNumber(call); {
		case call.IsControl:
		case n > 30 && !isRepaired.Load():
			return fake.Error(400, "code_"+errorCodes[n-31:n-30], "No.")
		case n <= 2:
			return fake.Reply{Truncated: !gjson.Get(call.Body, "max_tokens").Exists()}
		}
		return fake.Reply{}
	})
	ids := harness.IDs("row", 30+len(errorCodes))
	id := w.AwaitStatus(w.Create(withName("../a/b", harness.Inline("spare", ids...))).ID, "completed").ID
	p := w.openSignedInTab(t)
	p.openView("batches/" + id)
	p.pressControl("button:enabled", "Last")
	p.waitForTexts(rowLinks, ids[23:]...)
	p.pressControl("button:enabled", "Previous")
	p.waitForTexts(rowLinks, ids[3:23]...)
	p.pressControl(".tabs button", "Dead letters")
	p.pressControl(".error-kind", "3Errors of other kinds")
	p.runActions(chromedp.Reload())
	p.waitForTexts(rowLinks, ids[40:]...)
	p.pressControl(".tabs button", "Results")
	p.waitForTexts(rowLinks, ids[3:23]...)

	isRepaired.Store(true)
	callCount := len(w.upstream.Log())
	p.pressControl("button", "Retry 13 rows")
	retryID := w.AwaitStatus(p.waitForBatchPage(id), "completed").ID
	p.waitForText(".notice", "This is a retry")
	p.waitForText(".downloads", "Download 43 rows, with the results of retries merged in")
	harness.AssertEqual(t, "successes in the download", strings.Count(p.fetchDownload("CSV"), ",succeeded,"), 43)
	p.eval("document.querySelector('[name=own_rows]').click()")
	p.waitForText(".downloads", "Download 13 rows")
	harness.AssertEqual(t, "the retry's own rows", len(harness.ParseResults(t, p.fetchDownload("JSONL"))), 13)

	p.pressControl(".retry-links a", "Original batch")
	p.waitForTexts(".heading button", "Redo incomplete", "Delete")
	p.pressControl("button", "Redo incomplete")
	p.fillField("params", `{"max_tokens": 99}`)
	p.runActions(chromedp.Reload())
	p.pressControl("button", "Redo incomplete")
	p.waitForTexts("dialog .check", "2 truncated")
	p.pressControl("dialog button", "Start batch")
	redoID := w.AwaitStatus(p.waitForBatchPage(id), "completed").ID
	harness.AssertEqual(t, "calls of the retry and the redo", len(w.upstream.Log())-callCount, 13+2)
	p.pressControl(".retry-links a", "Original batch")
	p.waitForTexts(".retry-links a", "Retry 1", "Retry 2")
	p.waitForTexts(".heading button", "Delete")
	merged := p.fetchDownload("CSV")
	harness.AssertEqual(t, "successes after the redo", strings.Count(merged, ",succeeded,"), 43)
	harness.AssertEqual(t, "truncated rows after the redo", strings.Count(merged, ",truncated,"), 0)
	disposition := w.DoOK("GET", "/v1/batches/"+redoID+"/results", nil).Header.Get("Content-Disposition")
	harness.AssertEqual(t, "the download's name", disposition, "attachment; filename=a_b_retry_results.jsonl")

	// The results of a deleted retry are gone, so its rows can run again.
	w.DoOK("DELETE", "/v1/batches/"+retryID, nil)
	w.DoOK("DELETE", "/v1/batches/"+redoID, nil)
	p.waitForTexts(".retry-links a")
	p.pressControl("button", "Retry 13 rows")
	harness.AssertEqual(t, "rows of the new retry", w.Batch(p.waitForBatchPage(id)).Counts.Total, 13)
}

// The page's clock is replaced, so that the batch runs at exactly one row a second.
func TestPausesDoNotCountInTheTimeLeftAndThePlotSurvivesAReload(t *testing.T) {
	w := startFixture(t, func(call fake.Call) fake.Reply {
		return map[string]fake.Reply{"hanging": harness.HangingReply}[call.Row]
	})
	id := w.Create(harness.Inline("spare", "a", "hanging")).ID
	p := w.openSignedInTab(t)
	p.openView("usage")
	p.waitForText("h1", "Usage")
	secondsLeft := p.eval(`(async () => {
		const { recordSample, estimateProgress } = await import('./panel/assets/core/throughput.js');
		const batch = await (await fetch('v1/batches/` + id + `')).json();
		Object.assign(batch, { id: 'simulated', waiting: null });
		Object.assign(batch.request_counts, { total: 130, completed: 0 });
		const startedAt = Date.now() - 400_000;
		let elapsedSeconds = 0;
		Date.now = () => startedAt + 1000 * elapsedSeconds;
		const advance = (seconds, rowCount, change) => {
			elapsedSeconds += seconds;
			batch.request_counts.completed += rowCount;
			recordSample(Object.assign(batch, change));
			return estimateProgress(batch).secondsLeft;
		};
		for (let second = 0; second < 9; second++) advance(1, 1);
		for (let second = 0; second < 60; second++) advance(1, 0, { paused: true });
		const afterSeenPause = advance(1, 1, { paused: false, paused_seconds: 60 });
		const afterUnseenPause = advance(20, 0, { paused_seconds: 80 });
		const afterAbsence = advance(200, 0);
		return [afterSeenPause, afterUnseenPause, afterAbsence];
	})()`)
	harness.AssertEqual(t, "the seconds left", secondsLeft, "120,120,120")

	const countPoints = "document.querySelector('.plot .line').getAttribute('points').split(' ').length"
	p.runActions(chromedp.Reload())
	p.openView("batches/" + id)
	p.waitForValue(countPoints+" >= 3", "true")
	p.runActions(chromedp.Reload())
	p.waitForText(".plot", "now")
	harness.AssertEqual(t, "the plot has its earlier points", p.eval(countPoints+" >= 3"), "true")
}
