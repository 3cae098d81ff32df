package harness

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/barge/barge/e2e/fake"
)

// Totals is the counts and usage of a batch's output and error files.
type Totals struct {
	Counts Counts
	Usage  Usage
}

// CheckFiles fails unless each id has exactly one result, in the correct file and with its own response. It relies
// only on OpenAI's format.
func CheckFiles(t T, ids []string, output, errorFile io.Reader) Totals {
	t.Helper()
	missing := make(map[string]bool, len(ids))
	for _, id := range ids {
		missing[id] = true
	}
	totals := Totals{Counts: Counts{Total: len(ids)}}
	for i, file := range []io.Reader{output, errorFile} {
		for lines := bufio.NewReader(file); ; {
			line, err := lines.ReadString('\n')
			if line == "" && errors.Is(err, io.EOF) {
				break
			}
			result := parseResult(t, line)
			responseID := result.Body.Get("id").Str
			switch {
			case !missing[result.CustomID]:
				t.Fatalf("duplicate result or unknown custom_id: %s", result)
			case result.Succeeded() != (i == 0):
				t.Fatalf("a result in the wrong file: %s", result)
			case strings.HasPrefix(responseID, fake.ID("")) && responseID != fake.ID(result.CustomID) &&
				responseID != fake.ID(TrimRepeatNumber(result.CustomID)):
				t.Fatalf("a result with another row's response: %s", result)
			}
			delete(missing, result.CustomID)
			totals.add(result)
		}
	}
	for id := range missing {
		t.Fatalf("%d of %d rows have no result, such as %q", len(missing), len(ids), id)
	}
	return totals
}

func (t *Totals) add(result Result) {
	if result.Succeeded() {
		t.Counts.Completed++
	} else {
		t.Counts.Failed++
	}
	usage := result.Usage()
	t.Usage = Usage{
		Input:  t.Usage.Input + usage.Input,
		Output: t.Usage.Output + usage.Output,
		Total:  t.Usage.Total + usage.Total,
	}
}

// Outcome is an ended batch with its results, in input order.
type Outcome struct {
	Batch
	Results []Result
}

// Check waits for a batch to end with a status. It fails unless every row has
// exactly one result, counts and usage add up, and /results agrees with the files.
func (c *Client) Check(id, status string, ids []string) Outcome {
	c.t.Helper()
	batch := c.AwaitStatus(id, status)
	output := c.Content(batch.OutputFileID)
	errorFile := c.Content(batch.ErrorFileID)
	totals := CheckFiles(c.t, ids, strings.NewReader(output), strings.NewReader(errorFile))
	if batch.Counts != totals.Counts || batch.Usage != totals.Usage {
		c.t.Fatalf("the files' totals are %+v, but the batch is %s", totals, batch)
	}
	results := c.Results(id)
	if got := CustomIDs(results); !slices.Equal(got, ids) {
		c.t.Fatalf("/results has %d of %d rows, or not in input order: %q", len(got), len(ids), got[:min(len(got), 50)])
	}
	inFiles := map[string]bool{}
	for line := range strings.Lines(output + errorFile) {
		inFiles[line] = true
	}
	for i, result := range results {
		if !inFiles[result.JSON+"\n"] || result.Get("generation.row").Int() != int64(i+1) {
			c.t.Fatalf("row %d of /results is in neither file, or has the wrong number: %s", i+1, result)
		}
	}
	return Outcome{Batch: batch, Results: results}
}

// CheckSucceeded is Check for a batch in which every row must succeed.
func (c *Client) CheckSucceeded(id string, ids []string) Outcome {
	c.t.Helper()
	outcome := c.Check(id, "completed", ids)
	for _, result := range outcome.Results {
		if !result.Succeeded() {
			c.t.Fatalf("%d rows failed, such as %s", outcome.Counts.Failed, result)
		}
	}
	return outcome
}

// RunBatch runs a batch of one short row for each id, all of which must succeed.
func (c *Client) RunBatch(model string, ids ...string) Outcome {
	c.t.Helper()
	return c.CheckSucceeded(c.Create(Inline(model, ids...)).ID, ids)
}

// ActAndSync is Act for a test that then counts calls. The executor receives an action shortly after it is
// acknowledged, but before any later batch, so this runs one.
func (c *Client) ActAndSync(id, action string) Batch {
	c.t.Helper()
	batch := c.Act(id, action)
	c.RunBatch("echo", "later")
	return batch
}
