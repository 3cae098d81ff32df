package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func scanText(text string, maxLineBytes int, parse func(gjson.Result) Line) (lines []string, stats DownloadStats) {
	stats, _ = scanLines(strings.NewReader(text), maxLineBytes, parse, func(line Line) error {
		lines = append(lines, fmt.Sprintf("%s %d %d %s", line.ID, line.Outcome, line.Status, line.Body))
		return nil
	})
	return lines, stats
}

func TestScanLinesSkipsBlankAndUnreadableLines(t *testing.T) {
	long := `"` + strings.Repeat("x", 600<<10) + `"`
	text := "\uFEFF" + `{"custom_id":"a","response":{"status_code":200,"body":{}},"error":null}` + "\r\n\n" +
		`{"response":{"status_code":200,"body":` + long + `},"custom_id":"b"}` + "\n" +
		`{"custom_id":"c","response":{"status_code":200,"body":[` + long + "," + long + "]}}\n" +
		`{"custom_id":"d","response":null,"error":{"code":"request_timeout"}}` + "\n" +
		`{"custom_id":"e","response":{"status_code":400,"body":null},"error":{"code":"bad"}}` + "\n" +
		`{"custom_id":"f"}` + "\n" +
		`{"custom_id":"g","response":{"status_code":200,"body":{"cut`
	expected := []string{
		fmt.Sprintf("a %d 200 {}", Responded),
		fmt.Sprintf("b %d 200 %s", Responded, long),
		fmt.Sprintf("c %d 0 ", TooLarge),
		fmt.Sprintf(`d %d 0 {"error":{"code":"request_timeout"}}`, Errored),
		fmt.Sprintf(`e %d 400 {"error":{"code":"bad"}}`, Responded),
	}
	lines, stats := scanText(text, 1<<20, parseOpenAILine)
	if !slices.Equal(lines, expected) || stats != (DownloadStats{Bytes: int64(len(text)), Lines: 5, Unreadable: 2}) {
		t.Errorf("got %.80q and %+v", lines, stats)
	}
}

func FuzzLines(f *testing.F) {
	f.Add(`{"custom_id":"a","response":{"status_code":200,"body":{}},"error":{"code":"x"}}` + "\n{")
	f.Add(`{"custom_id":"a","result":{"type":"errored","error":{"error":{"type":"api_error"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(gjson.Result) Line{parseOpenAILine, parseAnthropicLine} {
			stats, err := scanLines(strings.NewReader(text), 200, parse, func(line Line) error {
				if line.ID == "" || len(line.Body) > 0 && !gjson.ValidBytes(line.Body) {
					t.Errorf("a line without an id, or with a broken body: %+v", line)
				}
				return nil
			})
			if err != nil || stats.Bytes != int64(len(text)) || stats.Lines+stats.Unreadable > strings.Count(text, "\n")+1 {
				t.Errorf("read %+v, %v", stats, err)
			}
		}
	})
}
