package export

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/tabular"
)

// vectorColumn is ColumnAnswer as a list of float32, or as a list of such lists.
type vectorColumn struct {
	isNested bool // a request has several inputs
}

// newVectorColumn reads every request of in, which are for embeddings.
func newVectorColumn(in Input) (*vectorColumn, error) {
	column := &vectorColumn{}
	return column, in.ForEachLine(func(batchLine []byte) error {
		second := gjson.GetBytes(batchLine, "body.input.1")
		column.isNested = column.isNested || second.Exists() && second.Type != gjson.Number // token ids are one input
		return nil
	})
}

func (c *vectorColumn) getType() tabular.Type {
	vectorType := tabular.NewListType(tabular.Type{Kind: batch.ColumnFloat, Size: 32})
	if c.isNested {
		return tabular.NewListType(vectorType)
	}
	return vectorType
}

// convertSample returns the cell for sample. It moves a response of another shape to sample.Extra.
func (c *vectorColumn) convertSample(sample *protocol.Sample) tabular.Value {
	if sample.Text == "" {
		return tabular.Value{}
	}
	vectors := splitVectors(sample.Text)
	switch {
	case c.isNested && vectors != nil:
		return tabular.Value{Text: "[" + strings.Join(vectors, ",") + "]"}
	case len(vectors) == 1:
		return tabular.Value{Text: vectors[0]}
	}
	sample.Extra = fmt.Sprintf(`{"embedding":%s}`, protocol.Quote(sample.Text))
	return tabular.Value{}
}

// splitVectors returns each vector in text as a JSON array of numbers, or nil if text has another shape.
func splitVectors(text string) (vectors []string) {
	if isFlatArray(text) {
		return []string{text}
	}
	items := []gjson.Result{{Type: gjson.String, Str: text}}
	if text[0] == '[' {
		items = gjson.Parse(text).Array()
	}
	for _, item := range items {
		vector := item.Raw
		if item.Type == gjson.String {
			vector = decodeVector(item.Str)
		}
		if !isFlatArray(vector) {
			return nil
		}
		vectors = append(vectors, vector)
	}
	return vectors
}

// isFlatArray uses IndexByte, which is much faster on a long vector than ContainsAny.
func isFlatArray(text string) bool {
	inside, isArray := strings.CutPrefix(text, "[")
	return isArray && strings.HasSuffix(inside, "]") &&
		strings.IndexByte(inside, '[') < 0 && strings.IndexByte(inside, '"') < 0
}

// decodeVector converts float32 values in base64 to a JSON array. It returns "" for other text.
func decodeVector(encoded string) string {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data)%4 != 0 {
		return ""
	}
	numbers := make([]float32, len(data)/4)
	for index := range numbers {
		numbers[index] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*index:]))
	}
	array, err := json.Marshal(numbers)
	if err != nil { // NaN or an infinity
		return ""
	}
	return string(array)
}
