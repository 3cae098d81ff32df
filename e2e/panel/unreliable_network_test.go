package panel_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func (w fixture) countBatches(query string) int {
	return int(w.DoOK("GET", "/v1/batches?limit=100"+query, nil).Get("data.#").Int())
}

// doubleClick clicks a button, and clicks the button with that text again once the first click has had its effect.
func (p *tab) doubleClick(text string, waitForEffect func()) {
	p.Helper()
	const click = ".dispatchEvent(new MouseEvent('click', { detail: "
	button := buildFindScript("button", text)
	p.waitForValue(button+click+"1 }))", "true")
	waitForEffect()
	p.waitForValue(button+click+"2 }))", "true")
}

func TestPaidActionsRunOnceOnAnUnreliableNetwork(t *testing.T) {
	w := startFixture(t, fake.AllRows(fake.Error(400, "invalid", "No.")))
	proxy := startFaultyProxy(t, w.URL)
	p := openTab(t, proxy.URL).signIn(harness.Key)

	// A cut upload can be repeated.
	p.openView("new")
	p.fillField("model", "m")
	proxy.setFault("POST", "/v1/files", cutRequest)
	p.dropFiles("a.csv", "prompt\na\n")
	p.waitForText(".notice", "The upload did not finish")
	proxy.clearFault()
	p.pressControl("button", "Retry")

	// A start that is rejected after the user has left is reported on the other page.
	p.waitForText(".first-rows", "1 valid request")
	p.pressControl("summary", "More options")
	p.fillField("completion_window", "soon")
	release := make(chan struct{})
	proxy.setFault("POST", "/v1/batches", delayRequest(release))
	p.pressControl("button:enabled", "Start batch")
	p.waitForText("button", "Starting…")
	p.openView("usage")
	p.waitForText(".toasts", "Starting…")
	close(release)
	p.waitForText(".toasts", "a.csv: Not started. The deadline must be a duration")
	p.pressControl(".toasts a", "Open the draft")
	p.fillField("completion_window", "")

	// The response to a start never comes, and the user reloads.
	proxy.setFault("POST", "/v1/batches", withholdResponse)
	p.pressControl("button:enabled", "Start batch")
	harness.WaitUntil(t, "the batch", func() bool { return w.countBatches("") == 1 })
	p.runActions(chromedp.Reload())
	p.pressControl(".batch-form a", "Open it")
	first := p.waitForBatchPage("")

	// The response to a retry never comes, and its request times out.
	p.waitForText("button", "Retry 1 row")
	p.controlTimeouts()
	proxy.setFault("POST", "/retry", withholdResponse)
	p.pressControl("button", "Retry 1 row")
	harness.WaitUntil(t, "the retry", func() bool { return w.countBatches("") == 2 })
	proxy.clearFault()
	p.expireTimeouts()
	second := p.waitForBatchPage(first)
	harness.AssertEqual(t, "retries after a timeout", w.countBatches("&retry_of="+first), 1)

	// Every response is cut. The page says that it does not know.
	proxy.setFault("POST", "/retry", cutResponse)
	p.pressControl("button", "Retry 1 row")
	p.waitForText(".toasts", "The batch may have started")
	proxy.clearFault()
	harness.AssertEqual(t, "retries after lost responses", w.countBatches("&retry_of="+second), 1)

	// Another click after a reload finds the batch.
	template := harness.Inline("m", "a")
	template.Cron = "0 0 1 1 *"
	templateID := w.Create(template).ID
	p.openView("batches/" + templateID)
	proxy.setFault("POST", "/run", withholdResponse)
	p.pressControl("button", "Run now")
	harness.WaitUntil(t, "the run", func() bool { return w.countBatches("&template_id="+templateID) == 1 })
	proxy.clearFault()
	p.runActions(chromedp.Reload())
	p.pressControl("button", "Run now")
	p.waitForBatchPage(templateID)
	harness.AssertEqual(t, "runs after a reload", w.countBatches("&template_id="+templateID), 1)

	// The second click of a double click comes after the first has finished.
	p.openView("batches/" + templateID)
	p.doubleClick("Run now", func() {
		p.waitForBatchPage(templateID)
		p.openView("batches/" + templateID)
		p.waitForText("button", "Run now")
	})
	p.waitForValue("document.querySelector('[aria-busy]')", "null")
	harness.AssertEqual(t, "runs after a double click", w.countBatches("&template_id="+templateID), 2)

	// Barge hangs.
	proxy.setFault("GET", templateID, withholdResponse)
	p.waitForText(".stale", "This page is out of date")
	proxy.clearFault()
	p.pressControl("nav a", "Schedules")
	p.waitForText("h1", "Schedules")
	p.waitForValue("document.querySelector('.stale').textContent", "")
}

func TestFailingWebhookIsShownOnItsBatch(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(receiver.Close)
	w := startFixture(t, nil)
	batch := harness.Inline("m", "a")
	batch.WebhookURL = receiver.URL
	id := w.AwaitStatus(w.Create(batch).ID, "completed").ID
	p := openTab(t, w.URL+"/#/batches/"+id).signIn(adminKey)
	p.waitForText(".notice", "A webhook is failing")
	p.pressControl(".tabs button", "Webhooks")
	p.waitForTexts("td.status .badge", "Failing", "Failing")
	harness.AssertEqual(t, "whether an admin has Delete", p.eval("!!"+buildFindScript("button", "Delete")), "false")
}
