package resultfile

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol/endpoint"
)

func encodeSuccess(requestHash, text string) string {
	return fmt.Sprintf(`{"custom_id":"a","response":{"status_code":200,"body":{"choices":[{"message":{"content":%q},`+
		`"finish_reason":"stop"}]}},"error":null,"generation":{"request_hash":%q}}`+"\n", text, requestHash)
}

func convertToCSV(lines string, columns ...string) string {
	var text strings.Builder
	input := export.Input{Endpoint: endpoint.Chat, Columns: columns}
	input.ForEachLine = func(func([]byte) error) error { return nil }
	writer, _ := export.CSV.NewWriter(&text, input) // only ForEachLine can fail
	for line := range strings.Lines(lines) {
		_ = writer.Write(nil, []byte(line)) // a strings.Builder cannot fail
	}
	_ = writer.Finish()
	return text.String()
}

func checkSupersedes(newText, oldText string) bool {
	return Supersedes(endpoint.Chat, strings.NewReader(newText), strings.NewReader(oldText), "")
}

func TestSupersedesIsInclusionOfResults(t *testing.T) {
	lineGenerator := rapid.Custom(func(t *rapid.T) string {
		return encodeSuccess(rapid.StringMatching("[ab]").Draw(t, "hash"), rapid.StringMatching("[x=]").Draw(t, "text"))
	})
	rapid.Check(t, func(t *rapid.T) {
		oldLines := rapid.SliceOfN(lineGenerator, 1, 4).Draw(t, "old")
		newLines := rapid.SliceOfN(lineGenerator, 0, 12).Draw(t, "new")
		oldText := strings.Join(oldLines, "")
		newText := strings.Join(newLines, "")
		isIncluded := true
		for _, line := range oldLines {
			isIncluded = isIncluded && strings.Count(newText, line) >= strings.Count(oldText, line)
		}
		actual := [...]bool{
			checkSupersedes(newText, oldText),
			checkSupersedes(newText, convertToCSV(oldText)),
			checkSupersedes(convertToCSV(newText), convertToCSV(oldText)),
			checkSupersedes(convertToCSV(newText), oldText),
		}
		if actual != [...]bool{isIncluded, isIncluded, isIncluded, false} {
			t.Fatalf("actual %v where inclusion is %v", actual, isIncluded)
		}
	})
}

func TestSupersedesWithFailuresAndForeignData(t *testing.T) {
	success := encodeSuccess("a", "x")
	other := encodeSuccess("b", "x")
	rejected := strings.Replace(encodeSuccess("a", "invalid"), `"error":null`, `"error":{"code":"schema"}`, 1)
	noResponse := `{"custom_id":"a","response":null,"error":{"code":"timeout"},"generation":{"request_hash":"a"}}`
	for name, test := range map[string]struct {
		newText, oldText string
		expected         bool
	}{
		"an empty file":                     {success, "", true},
		"a failure without a response":      {other, noResponse, true},
		"a schema failure, retried":         {success, rejected, true},
		"a schema failure in CSV, retried":  {convertToCSV(success), convertToCSV(rejected), true},
		"a schema failure of another row":   {other, rejected, false},
		"the same text from another route":  {success, strings.Replace(success, `"a"}`, `"a","route_hash":"r"}`, 1), false},
		"an annotation in JSONL":            {success, `{"label":1,` + success[1:], false},
		"an annotation in CSV":              {convertToCSV(success), convertToCSV(success, "label"), false},
		"a shortened last line":             {success, success + other[:40], false},
		"a table that is not an output":     {success, "id,text\n1,a\n", false},
		"a JSON file that is not an output": {success, `{"a":1}`, false},
	} {
		if checkSupersedes(test.newText, test.oldText) != test.expected {
			t.Errorf("%s: expected %v", name, test.expected)
		}
	}
}
