package panel_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestPilotOfTwoModelsIsRedoneAndGraded(t *testing.T) {
	w := startFixture(t, func(call fake.Call) fake.Reply {
		return fake.Reply{Truncated: call.Model == "spare" && !gjson.Get(call.Body, "max_tokens").Exists()}
	})
	p := w.openSignedInTab(t)
	p.pressControl("a", "New batch")
	p.dropFiles("quiz.csv", "prompt\nfirst\nsecond\nthird\n")
	p.pressControl("summary", "More options")
	for name, value := range map[string]string{"model": "m", "samples": "2", "pilot": "1", "column_prefix": "try_"} {
		p.fillField(name, value)
	}
	p.pressControl("button", "Add a model")
	p.eval(`((e) => (e.value = 'spare', e.dispatchEvent(new Event('input', { bubbles: true }))))(document.activeElement)`)
	p.pressControl("button:enabled", "Try")
	p.waitForTexts(".responses th", "Prompt", "m", "spare")
	p.waitForTexts(".responses td:nth-child(3) .tag", "truncated", "truncated")
	p.waitForTexts(".responses td:nth-child(2) .tag")
	p.pressControl(".pilot a", "Open")
	pilotID := p.waitForBatchPage("")
	p.waitForText(".projection", "for all 12 requests")
	p.waitForText(".facts", "2 of 2 succeeded, 2 truncated")

	p.pressControl("button", "Redo incomplete")
	p.fillField("params", `{"max_tokens": 99}`)
	p.pressControl("dialog button", "Start batch")
	redone := w.AwaitStatus(p.waitForBatchPage(pilotID), "completed")
	harness.AssertEqual(
		t,
		"the redone rows",
		redone.Get("[request_counts.total,incomplete_counts.truncated]").Raw,
		"[2,0]",
	)

	p.openView("batches/" + pilotID)
	p.waitForText(".projection", "Projected")
	p.pressControl("a", "Next step")
	p.fillField("model", "m")
	p.pressControl("button:enabled", "Start batch")
	p.waitForText(".field-error", "Write the template")
	p.fillField("template", "Grade {{try_answer}}")
	p.waitForText(".first-rows .excerpt", "Grade The answer to")
	p.pressControl("button", "Start batch")
	harness.WaitUntil(t, "the grading calls", func() bool { return len(w.upstream.Log()) == 4+2+4 })
}
