package panel_test

import (
	"strings"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func (w fixture) waitForUploadDeletion(t *testing.T) {
	t.Helper()
	harness.WaitUntil(t, "the uploads to be deleted", func() bool { // unlike a batch's own copy, an upload expires
		return !w.DoOK("GET", "/v1/files?purpose=batch", nil).Get("data.#(expires_at>0)").Exists()
	})
}

func TestEachValidFileBecomesABatch(t *testing.T) {
	w := startFixture(t, nil)
	p := w.openSignedInTab(t)
	p.pressControl("a", "New batch")
	p.dropFiles(
		"tickets.csv", "ref;who;text\n7;Ann;\"Late; again\"\n8;Bo;Broken\n",
		"broken.jsonl", `{"prompt":"a"}`+"\n{\n\nnope\n",
		"lines.jsonl", harness.Lines("spare", "a"),
		"late.csv", "id,prompt\n"+strings.Join(harness.IDs("row", 1100), ",a\n")+",a\nrow-1,d\n",
	)
	p.waitForTexts(".problems .line", "Line 2", "Line 4")
	p.waitForTexts(".notice.plain strong", "Choose the column that holds the prompt", "Choose a model")
	p.fillField("model", "m")
	p.waitForTexts(".batch-form:last-child .field:has([name=id_column]) .field-error",
		`Line 1,102: Duplicate id "row-1": line 2 has it too `+
			`(ids come from the column "id"; rename it, or choose another as “Id”).`)
	p.fillField("prompt_column", "text")
	p.waitForTexts(".batch-form:first-child .excerpt", "Late; again", "Broken")
	p.fillField("prompt_column", "Write a template…")
	p.fillField("template", "{{who}} says: ")
	p.pressControl("button", "{{text}}")
	p.fillField("id_column", "ref")
	p.waitForTexts(".batch-form:first-child summary > *", "7", "Ann says: Late; again", "8", "Bo says: Broken")
	p.assertFitsMobileViewport()

	p.pressControl("summary", "More options")
	p.fillField("priority", "7")
	p.fillField("params", `{"seed": 9007199254740993}`)
	p.pressControl("[name=priority]", "") // Enter in a field starts nothing
	p.pressControl("button:enabled", "Start 3 batches")
	p.waitForText(".batch-form:last-child .notice", "Not started")
	p.waitForTexts(".batch-form .badge", "Started", "Started")

	batches := w.DoOK("GET", "/v1/batches", nil)
	harness.AssertEqual(
		t,
		"the batches",
		batches.Get("data.#.[metadata.name,model,priority]").Raw,
		`[["lines.jsonl","spare",7],["tickets.csv","m",7]]`,
	)
	results := w.Results(w.AwaitStatus(batches.Get("data.1.id").Str, "completed").ID)
	harness.AssertEqual(t, "the ids", strings.Join(harness.CustomIDs(results), " "), "7 8")
	harness.AssertEqual(t, "calls with the previewed prompt", w.upstream.Calls("Ann says: Late; again"), 1)
	for _, call := range w.upstream.Log() {
		harness.AssertEqual(
			t,
			"whether the seed is exact in "+call.Body,
			strings.Contains(call.Body, "9007199254740993"),
			true,
		)
	}

	p.pressControl("nav a", "Batches")
	p.waitForTexts("td .row-link", "lines.jsonl", "tickets.csv")
	p.pressControl("a", "New batch")
	p.pressControl("button", "Discard draft")
	p.pressControl("dialog .danger", "Discard")
	p.waitForTexts(".batch-form")
	w.waitForUploadDeletion(t)
	input := "/v1/files/" + batches.Get("data.1.input_file_id").Str
	harness.AssertEqual(
		t,
		"the batch's input",
		w.DoOK("GET", input+"/content", nil).Body,
		"ref;who;text\n7;Ann;\"Late; again\"\n8;Bo;Broken\n",
	)
	w.DoOK("DELETE", "/v1/batches/"+batches.Get("data.1.id").Str, nil)
	harness.AssertEqual(t, "its status once the batch is deleted", w.Do("GET", input, nil).Status, 404)
}

func TestAScheduleShowsItsRuns(t *testing.T) {
	w := startFixture(t, nil)
	p := w.openSignedInTab(t)
	p.pressControl("nav a", "Schedules")
	p.waitForText(".empty", "No schedules")
	p.pressControl("a", "New schedule")
	p.dropFiles("nightly.jsonl", harness.Lines("m", "a", "b"))
	p.fillField("cron", "61 * * * *")
	p.waitForText(".next-runs .bad-text", "61")
	p.fillField("cron", "30 4 29 2 *")
	p.fillField("timezone", "Asia/Tokyo")
	p.waitForValue(
		buildSelectAllScript(".next-runs p")+".filter((e) => /Feb 29, \\d+, 04:30 Asia.Tokyo/.test(e.textContent)).length",
		"3",
	)
	p.pressControl("button:enabled", "Create schedule")
	template := p.waitForBatchPage("")
	p.waitForText(".empty", "No runs yet")
	harness.AssertEqual(t, "the zone", w.Batch(template).Get("timezone").Str, "Asia/Tokyo")

	w.waitForUploadDeletion(t) // the template has to keep its own rows
	p.pressControl("button", "Run now")
	run := p.waitForBatchPage(template)
	p.waitForTexts("td.prose:nth-child(3)", fake.ExpectedText("a"), fake.ExpectedText("b"))
	p.pressControl("nav a", "Schedules")
	p.waitForText("td", "30 4 29 2 *")
	p.waitForText("td", "04:30 Asia/Tokyo")
	w.Act(template, "cancel")
	p.waitForTexts("td .badge", "Cancelled")
	p.pressControl("td a", "nightly.jsonl")
	p.waitForText("a[href$="+run+"]", "nightly.jsonl")
}

func TestUserTextIsNotRenderedAsHTML(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)></td><script>alert(2)</script>&amp;"'`
	long := strings.Repeat("W", 300)
	w := startFixture(t, func(call fake.Call) fake.Reply {
		if call.Prompt == long {
			return fake.Error(400, "<b>code</b>", markup+long)
		}
		return fake.Reply{Text: markup}
	})
	p := w.openSignedInTab(t)
	check := func(selector string) {
		t.Helper()
		p.waitForText(selector, markup)
		harness.AssertEqual(
			t,
			"elements made from text",
			p.eval("document.querySelectorAll('main :is(img, script, b)').length"),
			"0",
		)
		p.assertFitsMobileViewport()
	}
	quoted := harness.Quote(markup)
	p.openView("new")
	p.fillField("model", "m")
	p.dropFiles(markup+".jsonl", `{"id":`+quoted+`,`+quoted+`:`+quoted+"}\n"+`{"id":"`+long+`",`+quoted+`:"`+long+`"}`)
	p.fillField("prompt_column", markup)
	check(".first-rows .excerpt")
	p.pressControl("button:enabled", "Start batch")
	check("h1")
	p.waitForText(".badge", "Completed")
	p.waitForTexts("tr:first-child :is(.row-link, .excerpt)", markup, markup, markup)
	p.pressControl("td button", markup)
	check("dialog .passage")
	p.pressControl("dialog button", "✕")
	p.pressControl(".tabs button", "Dead letters")
	check(".error-kind")
	p.pressControl("nav a", "Batches")
	check("td a")

	policy := w.DoOK("GET", "/", nil).Header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, "require-trusted-types-for") ||
		strings.Contains(policy, "unsafe") {
		t.Errorf("the content policy is %q", policy)
	}
}
