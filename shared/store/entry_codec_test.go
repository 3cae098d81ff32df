package store

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/ids"
)

// fillValue draws every field of value by reflection, so that a field that the codec omits fails the test.
func fillValue(t *rapid.T, value reflect.Value) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		drawn := time.Unix(rapid.Int64Range(0, 1<<36).Draw(t, "seconds"), 5).UTC()
		value.Set(reflect.ValueOf(rapid.SampledFrom([]time.Time{drawn, {}}).Draw(t, "time")))
	case kind == reflect.Struct:
		for field, fieldValue := range value.Fields() {
			if field.Name != "Summary" && field.Name != "LineIndex" && field.Name != "StoredBytes" {
				fillValue(t, fieldValue)
			}
		}
	case kind == reflect.Slice:
		for range rapid.IntRange(0, 2).Draw(t, "length") {
			value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
			fillValue(t, value.Index(value.Len()-1))
		}
	case kind == reflect.String:
		const id = "batch_01jgz3v8m5k7q9r2t4w6x8y0ab"
		texts := []string{id, id + "_output.jsonl", id[6:], "batch_01JGZ3V8M5K7Q9R2T4W6X8Y0AB", ids.File.New()}
		value.SetString(rapid.OneOf(rapid.String(), rapid.SampledFrom(texts)).Draw(t, "text"))
	case kind == reflect.Bool:
		value.SetBool(rapid.Bool().Draw(t, "flag"))
	case value.CanInt():
		value.SetInt(rapid.Int64().Draw(t, "number"))
	default:
		value.SetUint(rapid.Uint64().Draw(t, "number"))
	}
}

func TestUnpackReturnsEveryPackedField(t *testing.T) {
	catalog := newCatalog(nil)
	rapid.Check(t, func(t *rapid.T) {
		var entry BatchEntry
		var file batch.File
		fillValue(t, reflect.ValueOf(&entry).Elem())
		fillValue(t, reflect.ValueOf(&file).Elem())
		expected := []any{entry, file}
		entry.Spend = slices.Clone(entry.Spend)
		actual := []any{
			*catalog.batches.unpack(catalog.batches.pack(&entry)), *catalog.files.unpack(catalog.files.pack(&file)),
		}
		if !reflect.DeepEqual(actual, expected) {
			t.Fatalf("unpacked\n%+v, expected\n%+v", actual, expected)
		}
	})
}
