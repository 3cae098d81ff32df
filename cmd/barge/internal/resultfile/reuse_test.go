package resultfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol/endpoint"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/reuse"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/spool"
)

const reusedBody = `{"model":"m",` +
	`"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":{"type":"integer"}}}}`

var reusedBodyHash = rows.RequestHash(endpoint.Chat, []byte(reusedBody))

// encodeWithSpaces returns a result line as Python's json.dumps formats it.
func encodeWithSpaces(content string) string {
	return fmt.Sprintf(
		`{"custom_id": "old", "response": {"status_code": 200, `+
			`"body": {"choices": [{"message": {"content": %q}, "finish_reason": "stop"}]}}, `+
			`"error": null, "generation": {"row": 9, "request_hash": %q}}`+"\r\n",
		content,
		reusedBodyHash,
	)
}

// matchRows returns the results that the output previous gives to rowCount copies of batchLine.
func matchRows(t *testing.T, previous, batchLine string, rowCount int) (found []*result.Line, err error) {
	t.Helper()
	index := reuse.NewIndex(spool.Options{Directory: t.TempDir()})
	defer index.Close()
	reader, err := NewReader(strings.NewReader(previous), t.TempDir())
	if err != nil {
		return nil, err
	}
	if err := reader.ForEachEntry(func(entry *Entry) error { return entry.AddTo(index) }); err != nil {
		return nil, err
	}
	lines := spool.New(spool.Options{Directory: t.TempDir()})
	defer lines.Close()
	if _, err := lines.Write([]byte(strings.Repeat(batchLine+"\n", rowCount))); err != nil {
		t.Fatal(err)
	}
	cfg := &config.Config{
		Upstreams: map[string]*config.Upstream{"u": {}}, Models: []config.Model{{Name: "*", Upstream: "u"}},
	}
	rowsToMatch := reuse.Batch{Config: cfg, Endpoint: endpoint.Chat, ForEachLine: lines.ForEachLine}
	err = index.Match(rowsToMatch, func(_ *reuse.Request, line *result.Line) error {
		if line != nil {
			found = append(found, line)
		}
		return nil
	})
	return found, err
}

// findResult returns the result that previous gives the row, or "".
func findResult(t *testing.T, previous string, checkSchema bool) (string, error) {
	t.Helper()
	batchLine := fmt.Sprintf(`{"custom_id":"new","body":%s,"barge_check_schema":%t}`, reusedBody, checkSchema)
	found, err := matchRows(t, previous, batchLine, 1)
	if found == nil {
		return "", err
	}
	return string(found[0].Encode()), nil
}

func TestResultIsReusedOnlyIfItMatchesSchema(t *testing.T) {
	for _, c := range []struct {
		content                string
		checksSchema, isReused bool
	}{{"7", true, true}, {"seven", true, false}, {"seven", false, true}} {
		actual, err := findResult(t, "\ufeff"+encodeWithSpaces(c.content), c.checksSchema)
		if err != nil || (gjson.Get(actual, "response.body.choices.0.message.content").Str == c.content) != c.isReused {
			t.Errorf("%+v: actual %s, %v", c, actual, err)
		}
	}
}

func TestTruncatedFileErrorNamesLine(t *testing.T) {
	whole := encodeWithSpaces("7")
	if _, err := findResult(t, whole+whole[:len(whole)-3], false); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("actual %v", err)
	}
}

func FuzzReusedResultIsOneJSONLine(f *testing.F) {
	f.Add(encodeWithSpaces("7"))
	f.Add("barge_id,barge_status,barge_answer,barge_request_hash\na,succeeded,\"x\ny\"," + reusedBodyHash + "\n")
	f.Fuzz(func(t *testing.T, previous string) {
		actual, _ := findResult(t, previous, false)
		isOneLine := gjson.Valid(actual) && !strings.ContainsAny(actual, "\r\n")
		if actual != "" && (!isOneLine || gjson.Get(actual, "custom_id").Str != "new") {
			t.Errorf("actual %q", actual)
		}
	})
}
