package store

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/barge/barge/shared/ids"
)

// symbolTable numbers the strings that many entries share. It never removes one.
type symbolTable struct {
	texts   []string
	indexes map[string]int
}

func (t *symbolTable) intern(text string) int {
	index, found := t.indexes[text]
	if !found {
		index = len(t.texts)
		text = strings.Clone(text)
		t.texts = append(t.texts, text)
		t.indexes[text] = index
	}
	return index
}

// codec packs an entry into one string, which takes a third of the memory of its struct, or unpacks it. Each method
// works in both directions, so that an entry lists its fields once. It trusts its input, which only it has written.
type codec struct {
	symbols     *symbolTable
	isUnpacking bool
	output      []byte
	input       string // what remains to be unpacked
}

func (c *codec) codeNumber[T ~int | ~int64 | ~uint32 | ~uint64](value *T) {
	if !c.isUnpacking {
		c.output = binary.AppendUvarint(c.output, uint64(*value))
		return
	}
	number, byteCount := binary.Uvarint([]byte(c.input[:min(len(c.input), binary.MaxVarintLen64)]))
	*value = T(number)
	c.input = c.input[byteCount:]
}

func (c *codec) codeBool(value *bool) {
	number := 0
	if *value {
		number = 1
	}
	c.codeNumber(&number)
	*value = number == 1
}

func (c *codec) codeText(value *string) {
	length := len(*value)
	c.codeNumber(&length)
	if !c.isUnpacking {
		c.output = append(c.output, *value...)
		return
	}
	*value = c.input[:length]
	c.input = c.input[length:]
}

// codeSymbol is for a string that has few distinct values.
func (c *codec) codeSymbol[T ~string](value *T) {
	index := 0
	if !c.isUnpacking {
		index = c.symbols.intern(string(*value))
	}
	c.codeNumber(&index)
	*value = T(c.symbols.texts[index])
}

// codeID is for a string that is usually an id.
func (c *codec) codeID(value *string) {
	kind, compact := ids.Compact(*value)
	c.codeSymbol(&kind)
	c.codeText(&compact)
	if c.isUnpacking {
		*value = kind.Expand(compact)
	}
}

func (c *codec) codeTime(value *time.Time) {
	isSet := !value.IsZero()
	c.codeBool(&isSet)
	if !isSet {
		return
	}
	seconds := value.Unix()
	nanoseconds := int64(value.Nanosecond())
	c.codeNumber(&seconds)
	c.codeNumber(&nanoseconds)
	*value = time.Unix(seconds, nanoseconds).UTC()
}

// codeLength codes the length of values, and allocates them if it unpacks.
func (c *codec) codeLength[S ~[]E, E any](values *S) {
	length := len(*values)
	c.codeNumber(&length)
	if c.isUnpacking && length > 0 {
		*values = make(S, length)
	}
}
