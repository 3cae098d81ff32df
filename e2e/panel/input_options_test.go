package panel_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/harness"
)

func TestFormResolvesAmbiguousInput(t *testing.T) {
	w := startFixture(t, nil)
	p := w.openSignedInTab(t)
	p.pressControl("a", "New batch")
	p.dropFiles(
		"quiz.csv", "1,Which floats?\n2,\n3,\n4,\n5,Which sinks?\n",
		"tasks.jsonl", `{"prompt":"add","vendor_option":1}`,
	)
	p.fillField("model", "m")
	p.waitForText(".batch-form:last-child .problems", "vendor_option")
	p.eval(buildSelectAllScript("[name=send_extra_fields]") + ".map((e) => e.click()).length")
	p.waitForTexts(".batch-form:last-child .excerpt", "add")
	p.eval(buildSelectAllScript("[name=no_header]") + ".map((e) => e.click()).length")
	p.fillField("prompt_column", "column_2")
	p.waitForTexts(".batch-form:first-child .excerpt", "Which floats?", "Which sinks?")
	p.assertFitsMobileViewport()

	p.pressControl("button:enabled", "Start 2 batches")
	harness.WaitUntil(t, "three calls", func() bool { return len(w.upstream.Log()) == 3 })
	harness.AssertEqual(t, "calls for the first line", w.upstream.Calls("Which floats?"), 1)
	var optionSum int64
	for _, call := range w.upstream.Log() {
		optionSum += gjson.Get(call.Body, "vendor_option").Int()
	}
	harness.AssertEqual(t, "calls with the extra field", optionSum, 1)
}

func TestFormSelectsASheet(t *testing.T) {
	w := startFixture(t, nil)
	p := w.openSignedInTab(t)
	p.pressControl("a", "New batch")
	// The first sheet has one line, and so no rows.
	p.dropFiles("book.xlsx", harness.ReadFile(t, "../../shared/tabular/typedfile/testdata/pandas-sheets.xlsx"))
	p.fillField("model", "m")
	p.fillField("sheet", "Q & A")
	p.waitForText(".batch-form header", "2 rows")
	p.fillField("prompt_column", "text")
	p.waitForTexts(".batch-form .excerpt", "first", "second")
	p.pressControl("button:enabled", "Start batch")
	harness.WaitUntil(t, "a call for the last row", func() bool { return w.upstream.Calls("second") == 1 })
}
