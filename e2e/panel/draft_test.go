package panel_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func (p *tab) waitForField(name, expected string) {
	p.Helper()
	p.waitForValue(buildSelectAllScript("[name="+name+"]")+"[0].value", expected)
}

// leaveAndGoBack opens another document and returns, until the page comes from the back/forward cache. The browser may
// evict it at any time.
func (p *tab) leaveAndGoBack(otherURL string) {
	p.Helper()
	harness.WaitUntil(p, "the back/forward cache to restore the page", func() bool {
		p.eval("(window.isSameDocument = true, setTimeout(() => location.assign(" + harness.Quote(otherURL) + ")))")
		p.waitForValue("location.href", otherURL)
		p.eval("setTimeout(() => history.back())")
		p.waitForText(".first-rows", "valid request")
		return p.eval("window.isSameDocument") == "true"
	})
}

func TestDraftIsKeptAndPilotIsPaidOnce(t *testing.T) {
	const template, params = "Label {{text}}", `{"seed": 9007199254740993, "user": "\u00e9"}`
	w := startFixture(t, nil)
	p := w.openSignedInTab(t)
	p.openView("new")
	table := "text\n" + strings.Join(harness.IDs("row", 6), "\n") + "\n"
	p.dropFiles("a.csv", table)
	p.fillField("model", "m")
	p.fillField("prompt_column", "Write a template…")
	p.fillField("template", "Label {{txet}}")
	p.waitForText(".template .field-error", `"txet"`)
	p.fillField("params", `{"seed": 1,}`)
	p.waitForText(".field:has([name=params]) .field-error", "not valid JSON")
	p.fillField("params", params)
	p.fillField("template", "Old {{text}}")
	p.fillField("pilot", "2")
	p.pressControl("button:enabled", "Try")
	p.waitForText(".projection", "for all 6 requests")
	p.fillField("template", template)
	p.waitForText(".pilot .notice", "changed since this pilot")
	p.pressControl("button", "Try again")
	waitForDraft := func() {
		t.Helper()
		p.waitForField("template", template)
		p.waitForField("params", params)
		p.waitForText(".responses td:last-child", fake.ExpectedText("Label row-"))
		p.waitForText(".projection", "for all 6 requests")
		p.waitForText("button:enabled", "Run the rest")
	}
	waitForDraft()
	p.assertFitsMobileViewport()

	p.pressControl("nav a", "Usage")
	p.waitForText("h1", "Usage")
	p.openView("new")
	waitForDraft()
	p.fillField("system", "Typed as the session ends")
	p.eval(`void fetch('session', { method: 'DELETE', headers: { 'X-Barge-Panel': '1' } })
		.then(() => location.assign('#/usage'))`)
	p.waitForText("h1", "Sign in")
	p.signIn(harness.Key)
	p.openView("new")
	p.waitForField("system", "Typed as the session ends")
	p.fillField("system", "")
	waitForDraft()
	p.leaveAndGoBack(w.URL + "/healthz")

	p.pressControl("button:enabled", "Run the rest")
	fullRun := w.AwaitStatus(p.waitForBatchPage(""), "completed")
	harness.AssertEqual(t, "rows and reused rows", fullRun.Get("[request_counts.total,reused_count]").Raw, "[6,2]")
	harness.AssertEqual(t, "calls of two pilots and the rest", len(w.upstream.Log()), 2+2+4)
	p.pressControl(".tabs button", "Settings")
	p.waitForText(".facts pre", template)

	// The pilot's page knows that the rest has run.
	p.openView("batches/" + fullRun.Get("reuse_batch_ids.0").Str)
	p.waitForText("a[href$="+fullRun.ID+"]", "Open the run of all rows")

	// A copy of the settings, limited to the first rows, runs the rest from its own page.
	p.openView("batches/" + fullRun.ID)
	p.pressControl("a", "Use these settings")
	p.waitForField("template", template)
	p.pressControl("summary", "More options")
	p.fillField("limit", "1")
	p.pressControl("button:enabled", "Start batch")
	trialID := p.waitForBatchPage(fullRun.ID)
	p.pressControl("button", "Run the rest")
	rest := w.AwaitStatus(p.waitForBatchPage(trialID), "completed")
	harness.AssertEqual(t, "rows and reused rows", rest.Get("[request_counts.total,reused_count]").Raw, "[6,1]")
	harness.AssertEqual(t, "the hash of the copy's request",
		w.Results(rest.ID)[5].Get("generation.request_hash").Str,
		w.Results(fullRun.ID)[5].Get("generation.request_hash").Str)

	// On a phone, a preview that appears above the focused field does not move it.
	p.openView("new")
	p.runActions(chromedp.EmulateViewport(360, 740))
	p.dropFiles("b.csv", "prompt\n"+strings.Repeat("A long prompt ", 20)+"\nb\nc\n")
	p.waitForText(".notice", "Choose a model")
	const getTop = "Math.round(document.querySelector('[name=model]').getBoundingClientRect().top)"
	top, _ := strconv.Atoi(p.eval("(document.querySelector('[name=model]').focus(), " + getTop + ")"))
	p.fillField("model", "m")
	p.waitForText(".first-rows", "3 valid requests")
	p.waitForValue("Math.abs("+getTop+" - "+strconv.Itoa(top)+") <= 2", "true")

	p.pressControl("button", "Sign out")
	p.waitForText("h1", "Sign in")
	harness.AssertEqual(t, "stored values", p.eval("localStorage.length + sessionStorage.length"), "0")
}
