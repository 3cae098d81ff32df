package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/barge/barge/e2e/fake"
	"github.com/barge/barge/e2e/harness"
)

var panelRows = flag.Int("panel-rows", 1_000_000, "rows in the batch of the workload panel")

func init() {
	registerWorkloads(
		workload{
			name:        "panel",
			description: "the requests of each page of the panel, for a million-row batch",
			isLarge:     true,
			run:         measurePanel,
		},
	)
}

// The dead letters are far apart, so that reading each one's prompt needs a seek.
const panelDeadLetters = 200

func measurePanel(t *trial) {
	total := max(*panelRows, 10_000)
	gap := total / panelDeadLetters
	rare := total*9/10 + 1
	last := make(chan struct{})
	t.start(fake.Options{Script: func(call fake.Call) fake.Reply {
		switch n, _ := strconv.Atoi(strings.TrimPrefix(call.Row, "row-")); {
		case call.IsControl:
		case n == total:
			return fake.Reply{Until: last}
		case n == rare:
			return fake.Error(400, "rare", "rare")
		case n == rare+1:
			return fake.Reply{Truncated: true}
		case n%gap == 0:
			return fake.Error(400, "common", "common")
		}
		return fake.Reply{}
	}})
	r := t.newBatchRun(generateBatchFile("row", total))
	file := t.client.Upload("rows.jsonl", r.text)
	r.batch = t.client.Create(harness.NewBatch{InputFileID: file})
	rowsPath := "/panel/batches/" + r.batch.ID + "/rows?"
	awaitFinishedRows := func(rows int) {
		for r.batch.Counts.Completed+r.batch.Counts.Failed < rows {
			before := r.batch.Counts
			r.batch = t.client.Await(r.batch.ID, "progress", func(b harness.Batch) bool { return b.Counts != before })
			time.Sleep(50 * time.Millisecond)
		}
	}

	awaitFinishedRows(total / 2)
	t.timePages("full speed", panelPages(r.batch.ID, file, total*4/10))
	awaitFinishedRows(total - 1)
	pages := append(panelPages(r.batch.ID, file, total-30), panelPage{name: "rarest error", rows: 1, paths: []string{
		"/v1/batches/" + r.batch.ID, rowsPath + "limit=1&outcome=failed&code=rare&message=rare&from=1",
	}})
	// A search is timed until it has its first matches.
	searches := []panelPage{
		{name: "many matches", rows: 21, paths: []string{rowsPath + "limit=21&search=ROW-7&from=1"}},
		{name: "a match at 10%", rows: 1, paths: []string{rowsPath + buildSearchQuery(total/10+1)}},
		{name: "a match in the last row but one", rows: 1, paths: []string{rowsPath + buildSearchQuery(total-1)}},
		{name: "the one truncated row", rows: 1, paths: []string{rowsPath + "limit=1&outcome=truncated&from=1"}},
	}
	t.timePages("one row left", pages)
	t.timeSearches("one row left", searches)
	close(last)
	r.awaitEnd()
	t.timePages("ended", append(pages, panelPage{name: "retry tree", paths: []string{
		"/panel/batches/" + r.batch.ID + "/retry-tree",
	}}))
	t.timeSearches("ended", searches)
}

func buildSearchQuery(row int) string { return fmt.Sprintf("limit=1&search=row-%d&from=1", row) }

// timeSearches also reports the longest request, which is how long the server works on after a cancel.
func (t *trial) timeSearches(phase string, searches []panelPage) {
	var longestRequest time.Duration
	for _, search := range searches {
		elapsed, longest := t.loadPage(search)
		t.report(fmt.Sprintf("%s: search, %s, ms", phase, search.name), toMillis(elapsed))
		longestRequest = max(longestRequest, longest)
	}
	t.report(phase+": longest request of a search, ms", toMillis(longestRequest))
}

// A panelPage is the sequential requests of one view. The last response must list at least rows rows.
type panelPage struct {
	name  string
	rows  int
	paths []string
}

func panelPages(id, file string, farRow int) []panelPage {
	batch := "/v1/batches/" + id
	own := "/panel/batches/" + id
	return []panelPage{
		{name: "list", rows: 1, paths: []string{"/", "/session", "/v1/batches?limit=25"}},
		{name: "find", rows: 1, paths: []string{"/v1/batches?limit=25&search=rows.jsonl"}},
		{name: "first results", rows: 21, paths: []string{batch, own + "/layout", own + "/rows?limit=21&from=1"}},
		{name: "far results", rows: 21, paths: []string{batch, fmt.Sprintf("%s/rows?limit=21&from=%d", own, farRow)}},
		{name: "newest results", rows: 21, paths: []string{batch, own + "/rows?limit=21&before=2000000000"}},
		{name: "one row", rows: 0, paths: []string{fmt.Sprintf("%s/rows/%d", own, farRow)}},
		{name: "dead letters", rows: 11, paths: []string{batch, own + "/rows?outcome=failed&limit=11&from=1"}},
		{name: "webhooks", rows: 0, paths: []string{batch, batch + "/deliveries"}},
		{name: "usage", rows: 0, paths: []string{"/v1/usage"}},
		{name: "preview", rows: 0, paths: []string{"/panel/files/" + file, "/panel/files/" + file + "/preview"}},
	}
}

func (t *trial) timePages(phase string, pages []panelPage) {
	var allTimes []float64
	for _, page := range pages {
		var times []float64
		for range 5 {
			elapsed, _ := t.loadPage(page)
			times = append(times, toMillis(elapsed))
		}
		t.report(fmt.Sprintf("%s: %s, ms", phase, page.name), median(times))
		allTimes = append(allTimes, times...)
	}
	t.report(phase+": slowest load, ms", slices.Max(allTimes))
}

func (t *trial) loadPage(page panelPage) (elapsed, longestRequest time.Duration) {
	startedAt := time.Now()
	var reply harness.Response
	send := func(path string) {
		sentAt := time.Now()
		if strings.HasSuffix(path, "/preview") {
			reply = t.client.DoOK("POST", path, "{}")
		} else {
			reply = t.client.DoOK("GET", path, nil)
		}
		longestRequest = max(longestRequest, time.Since(sentAt))
	}
	for _, path := range page.paths {
		send(path)
	}
	// Like the panel, continue a scan that returned a partial page. The cursor is the path's last value.
	lastPath := page.paths[len(page.paths)-1]
	for rows := int(reply.Get("data.#").Int()); rows < page.rows; rows += int(reply.Get("data.#").Int()) {
		if reply.Get("next").Int() == 0 {
			t.Fatalf("the page %q has %d rows, not %d", page.name, rows, page.rows)
		}
		send(lastPath[:strings.LastIndexByte(lastPath, '=')+1] + reply.Get("next").Raw)
	}
	return time.Since(startedAt), longestRequest
}
