package export

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/xlsx"
)

const otherFormatRemedy = "write Parquet, CSV or JSONL instead"

// CheckCapacity returns an error if input shows that its results cannot fit a file of format f.
func (f *Format) CheckCapacity(input Input) error {
	if f != XLSX {
		return nil
	}
	var lineCount int
	outputColumns := rows.ListOutputColumns(input.Columns)
	err := input.ForEachLine(func(batchLine []byte) error {
		line := rows.ParseLine(batchLine)
		lineCount += int(min(max(gjson.GetBytes(line.Body, "n").Int(), 1), xlsx.MaxRows))
		return checkCellLengths(line, outputColumns)
	})
	if err != nil {
		return err
	}
	return f.checkLineCount(lineCount)
}

func (f *Format) checkLineCount(lineCount int) error {
	if f != XLSX || lineCount < xlsx.MaxRows {
		return nil
	}
	return tabular.Unsupportedf("the results have %d rows, and a workbook holds %d below its header; %s",
		lineCount, xlsx.MaxRows-1, otherFormatRemedy)
}

// checkCellLengths exempts outputColumns, which continue in the overflow sheet as they did in their own step.
func checkCellLengths(line rows.Line, outputColumns []string) error {
	if len(line.Source) <= xlsx.MaxCellLength {
		return nil
	}
	for name, value := range gjson.ParseBytes(line.Source).ForEach {
		if !xlsx.FitsCell(tabular.NewValue(value).Text) && !slices.Contains(outputColumns, name.Str) {
			return tabular.Unsupportedf(
				"the column %.80q of the row %.80s is longer than the %d characters of a workbook's cell; %s",
				name.Str, line.CustomID, xlsx.MaxCellLength, otherFormatRemedy)
		}
	}
	return nil
}
