package typedfile_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/spool"
	"github.com/barge/barge/shared/tabular"
	"github.com/barge/barge/shared/tabular/parquet"
	"github.com/barge/barge/shared/tabular/tabulartest"
	"github.com/barge/barge/shared/tabular/typedfile"
	"github.com/barge/barge/shared/tabular/xlsx"
)

// fixtures has, for each file, columns as "name type cell...".
var fixtures = map[string][]string{
	"pyarrow.parquet": {
		`id int:64 9007199254740993 -9223372036854775808 3`,
		`prompt string "héllo 😀\r\nx" "=1+1" "a\u0001_x000D_ \"q\" <b>"`,
		`zip string "00501" null ""`,
		`u64 uint:64 18446744073709551615 0 null`,
		`i8 int:8 -128 null 1`,
		`f32 float:32 0.1 "+Inf" null`,
		`f64 float:64 1.1 -0 1e+300`,
		`ok bool true false null`,
		`price decimal:9.2 19.90 -0.05 null`,
		`big decimal:38.9 12345678901234567890.123456789 null -1.000000000`,
		`day date "2024-02-29" null "1800-01-01"`,
		`at timestamp.9 "2023-11-14T22:13:20.123456789" "1969-12-31T23:59:59.999999999" null`,
		`utc timestamp.3 "2023-11-14T22:13:20.123Z" "1970-01-01T00:00:00Z" null`,
		`clock time.6 "01:02:03.000004" null "23:59:00"`,
		`tags list<string> ["a",null] [] null`,
		`grid list<list<int:64>> [[1,2],[],null] null [[3]]`,
		`meta struct<z int:64,a struct<t list<struct<k string>>>> {"z":1,"a":{"t":[{"k":"v"}]}} null {"z":null,"a":null}`,
		`m map<key int:32,value string> {"1":"x","2":null} {} null`,
		`raw binary "AP8=" "" null`,
		`none  null null null`,
	},
	"pandas.parquet": {`cat string "x" "y"`, `n int:64 1 null`, `h float:32 1.5 -1.7881393e-7`},
	"duckdb.parquet": {
		`uid uuid "7b1e6a52-3c1d-4e0f-9a55-0d6f3e2b1c44" null`,
		`small decimal:4.1 1.5 null`,
		`mid decimal:18.3 12.345 null`,
		`ts timestamp.6 9223372036854775807 "2024-01-01T00:00:00"`,
		`doc json "{\"a\": 1}" null`,
		`m map<key string,value list<int:32>> {"k":[1,2]} null`,
		`span interval "AAAAAAMAAAAAAAAA" null`,
		`vec list<float:32> [0.5,1] null`,
	},
	"pandas.xlsx": {
		`column_1 int:54 0 1`, `zip string "00501" "1"`, `x float:64 0.5 null`,
		`d timestamp.6 "2024-01-01T00:00:00" "2024-06-01T10:30:00"`,
	},
	// The sheet has a title, an empty row and a merged cell. A hidden sheet and an empty one follow it.
	"libreoffice.xlsx": {
		`team string "Billing" "Billing" "Sales"`,
		`prompt string "Refund 501" "two\nlines _x000D_" "third"`,
		`zip string "00501" "10001" "00007"`,
		`opened timestamp.6 "2024-02-29" "2024-03-01T14:05:07" null`,
		`share float:64 0.25 1.1 null`,
		`total int:54 25 110 3`,
		`done bool true false null`,
		`at time.6 "09:30:00" null null`,
		`note string "#DIV/0!" null "n/a"`,
	},
}

func readFixture(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func mustRead(t *testing.T, content []byte) tabulartest.Table {
	t.Helper()
	table, err := tabulartest.Read(content, tabulartest.Options)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestFilesOfOtherPrograms(t *testing.T) {
	for name, columns := range fixtures {
		table := mustRead(t, readFixture(t, name))
		for _, expected := range columns {
			column, _, _ := strings.Cut(expected, " ")
			if actual := column + " " + table.FormatType(column) + " " + table.FormatColumn(column); actual != expected {
				t.Errorf("%s:\ngot      %s\nexpected %s", name, actual, expected)
			}
		}
	}
}

func TestRewritingRetainsValuesAndTypes(t *testing.T) {
	for name := range fixtures {
		original := mustRead(t, readFixture(t, name))
		var file bytes.Buffer
		var writer tabular.Writer
		if strings.HasSuffix(name, ".xlsx") {
			writer = xlsx.NewWriter(&file, original.Columns, spool.Options{})
		} else {
			writer = parquet.NewWriter(&file, original.Columns)
		}
		if err := original.WriteRows(writer); err != nil {
			t.Fatal(err)
		}
		if index := slices.Index(tabular.ListNames(original.Columns), "none"); index >= 0 {
			original.Columns[index].Type.Kind = batch.ColumnString
		}
		if rewritten := mustRead(t, file.Bytes()); !reflect.DeepEqual(rewritten, original) {
			t.Errorf("%s:\ngot      %+v\nexpected %+v", name, rewritten, original)
		}
	}
}

func TestTruncatedFileIsDamaged(t *testing.T) {
	for name := range fixtures {
		content := readFixture(t, name)
		_, err := tabulartest.Read(content[:len(content)-30], tabulartest.Options)
		if _, isDamaged := errors.AsType[*typedfile.DamageError](err); !isDamaged {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A workbook has checksums, so a changed byte is either detected or harmless. Parquet files usually have none.
func TestChangedByteIsDetectedOrHarmless(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"libreoffice.xlsx", "pyarrow.parquet"} {
		content := readFixture(t, name)
		original := mustRead(t, content)
		for range 150 {
			damaged := slices.Clone(content)
			offset := random.IntN(len(damaged))
			damaged[offset] ^= 1 << random.IntN(8)
			table, err := tabulartest.Read(damaged, tabulartest.Options)
			isIntact := reflect.DeepEqual(table.Rows, original.Rows)
			if err == nil && (len(table.Rows) != len(original.Rows) || name == "libreoffice.xlsx" && !isIntact) {
				t.Errorf("%s with the byte %d changed has the rows %v", name, offset, table.Rows)
			}
		}
	}
}

func FuzzParquetCellsAreJSON(f *testing.F) {
	f.Add(readFixture(f, "pyarrow.parquet"))
	f.Add(readFixture(f, "duckdb.parquet"))
	f.Fuzz(func(t *testing.T, content []byte) {
		options := tabulartest.Options
		options.MaxRows = 100
		table, _ := tabulartest.Read(content, options)
		for _, cell := range slices.Concat(table.Rows...) {
			if encoded := cell.AppendJSON(nil); !gjson.ValidBytes(encoded) {
				t.Fatalf("the cell %q is not JSON", encoded)
			}
		}
	})
}
