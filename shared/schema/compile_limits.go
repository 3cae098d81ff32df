package schema

import (
	"errors"
	"fmt"
)

// The library compiles in time quadratic in the number of subschemas, and stores the JSON pointer of each.
const (
	maxSubschemas   = 10_000
	maxPointerBytes = 4 << 20
	// subschemaBytes is the memory that one compiled subschema takes.
	subschemaBytes = 2 << 10
	// maxConcurrentCompilations bounds the memory of compilation in a process.
	maxConcurrentCompilations = 4
)

var compilationSlots = make(chan struct{}, maxConcurrentCompilations)

// documentSize measures a schema document before it is compiled.
type documentSize struct {
	subschemaCount int // of objects and booleans, each of which may be one
	pointerBytes   int
}

// addValue adds value, whose JSON pointer has pointerBytes, and its descendants.
func (s *documentSize) addValue(value any, pointerBytes int) {
	const indexBytes = len("/1000")
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.addValue(item, pointerBytes+indexBytes)
		}
		return
	case map[string]any:
		for name, member := range value {
			s.addValue(member, pointerBytes+1+len(name))
		}
	case bool:
	default:
		return
	}
	s.subschemaCount++
	s.pointerBytes += pointerBytes
}

func (s *documentSize) checkLimits() error {
	switch {
	case s.subschemaCount > maxSubschemas:
		return fmt.Errorf("the schema is too complex: it has %d objects and booleans; the limit is %d",
			s.subschemaCount, maxSubschemas)
	case s.pointerBytes > maxPointerBytes:
		return errors.New("the schema is too complex: the paths of its subschemas are too long; shorten its names")
	}
	return nil
}
