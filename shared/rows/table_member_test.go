package rows

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/barge/barge/shared/batch"
)

func TestGeneratedLinesReadBackWithTheirTable(t *testing.T) {
	generated, expected := mustRead(t, "id,prompt\n1,\n2,Hi\n", withModel)
	expected.ColumnTypes = batch.ColumnTypes{"id": {Kind: batch.ColumnInt, Size: 64}}
	buildInput := func() string {
		firstLine, _ := Table{ColumnTypes: expected.ColumnTypes, Delimited: true}.AddTo(generated[0].JSON)
		return string(slices.Concat(firstLine, []byte("\n"), generated[1].JSON))
	}
	actual, err := Inspect(strings.NewReader(buildInput()), Input{}, nil)
	if err != nil || !reflect.DeepEqual(actual.ColumnTypes, expected.ColumnTypes) || !actual.Delimited ||
		actual.SkippedRows != 1 || !slices.Equal(actual.Columns, expected.Columns) {
		t.Errorf("got %+v, %v; expected %+v", actual, err, expected)
	}
	for _, invalid := range []batch.ColumnType{{Kind: batch.ColumnList}, {Kind: batch.ColumnBinary, Size: 1 << 30}} {
		expected.ColumnTypes["id"] = invalid
		_, _, err := readAllRows(buildInput(), Input{})
		assertRejected(t, err, 1, CodeInvalidRequest, tableMember)
	}
}
