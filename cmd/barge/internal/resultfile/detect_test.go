package resultfile

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/barge/barge/shared/export"
	"github.com/barge/barge/shared/protocol/endpoint"
)

// convertToTable returns resultLine in format. Its input has the one column custom_id, whose value is text.
func convertToTable(t *testing.T, format *export.Format, text, resultLine string) string {
	var file bytes.Buffer
	batchLine := []byte(`{"source":{"custom_id":"` + text + `"}}`)
	writer, err := format.NewWriter(&file, export.Input{
		Endpoint: endpoint.Chat, Columns: []string{"custom_id"}, ColumnPrefix: "step_",
		ForEachLine: func(visit func([]byte) error) error { return visit(batchLine) },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if err := errors.Join(writer.Write(batchLine, []byte(resultLine)), writer.Finish()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestEveryTableFormatIsCompared(t *testing.T) {
	longText := strings.Repeat("a", peekSize)
	for _, format := range export.Formats[1:] {
		for _, text := range []string{"a", longText} {
			oldFile := convertToTable(t, format, text, encodeSuccess("hash", "=x"))
			isSame := checkSupersedes(convertToTable(t, export.CSV, "b", encodeSuccess("hash", "=x")), oldFile)
			isOtherSame := checkSupersedes(convertToTable(t, format, text, encodeSuccess("hash", "y")), oldFile)
			if !isSame || isOtherSame {
				t.Errorf("%s, %d bytes: superseded by its result: %t; by another: %t", format.Name, len(text), isSame, isOtherSame)
			}
		}
	}
}
