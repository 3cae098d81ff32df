package panel_test

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

func TestSearchAndRedoSurviveAnUnreliableNetwork(t *testing.T) {
	w := startFixture(t, func(call fake.Call) fake.Reply { return fake.Reply{Truncated: call.Row == "row-3"} })
	id := w.AwaitStatus(w.Create(harness.Inline("spare", harness.IDs("row", 4)...)).ID, "completed").ID
	proxy := startFaultyProxy(t, w.URL)
	p := openTab(t, proxy.URL).signIn(harness.Key)
	p.openView("batches/" + id)
	p.waitForTexts(rowLinks, harness.IDs("row", 4)...)
	p.controlTimeouts()

	// The first request times out at row 3, as on a large batch, and the second never responds.
	var openRequestCount atomic.Int32
	proxy.setFault("GET", "/rows", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if from, _ := strconv.Atoi(r.URL.Query().Get("from")); from == 1 {
			_, _ = io.WriteString(w, `{"data":[],"next":3}`)
			return
		}
		openRequestCount.Add(1)
		<-r.Context().Done()
		openRequestCount.Add(-1)
	})
	p.fillField("search", "row-4")
	p.waitForText(".scan-status", "Searching… 50% of the rows")
	p.waitForTexts(rowLinks)
	harness.WaitUntil(t, "the second request", func() bool { return openRequestCount.Load() == 1 })
	p.pressControl(".scan-status button", "Stop")
	p.waitForText(".scan-status", "Stopped after 50%")
	harness.WaitUntil(t, "the request to be aborted", func() bool { return openRequestCount.Load() == 0 })

	proxy.setFault("GET", "/rows", cutResponse)
	p.pressControl(".scan-status button", "Continue")
	p.waitForText(".empty", "The rows did not loadBarge cannot be reached")
	proxy.clearFault()
	p.waitForTexts(rowLinks, "row-4")

	// The response to an earlier search must not replace a later one's.
	release := make(chan struct{})
	proxy.setFault("GET", "/rows", delayRequest(release))
	p.fillField("search", "row-1")
	p.waitForText(".scan-status", "Loading…")
	proxy.clearFault()
	p.fillField("search", "row-2")
	p.waitForTexts(rowLinks, "row-2")
	close(release)

	// Another page redoes the rows while this one has the dialog open.
	p.pressControl("button", "Redo incomplete")
	p.waitForTexts(rowLinks, "row-2")
	other := w.openSignedInTab(t)
	other.openView("batches/" + id)
	other.pressControl("button", "Redo incomplete")
	other.pressControl("dialog button", "Start batch")
	redoID := other.waitForBatchPage(id)
	proxy.setFault("POST", "/retry", func(w http.ResponseWriter, r *http.Request, barge http.Handler) {
		proxy.clearFault()
		cutResponse(w, r, barge)
	})
	p.pressControl("dialog button", "Start batch")
	harness.AssertEqual(t, "the batch of the second Redo", p.waitForBatchPage(id), redoID)
}
