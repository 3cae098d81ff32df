package schema

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxPatternSize bounds the sum of pattern.size over a schema.
	maxPatternSize = 200_000
	// instructionBytes is the memory, and instructionTime the longest time for each character, that one unit of
	// pattern.size takes.
	instructionBytes = 64
	instructionTime  = 20 * time.Nanosecond
	// maxUnmeteredTime is the longest time that a match may take between two checks of the step limit.
	maxUnmeteredTime = 200 * time.Microsecond
)

var (
	errPatternsTooLarge = fmt.Errorf("the schema is too complex: its patterns expand to more than %d instructions; "+
		"replace large repeat counts with minLength and maxLength", maxPatternSize)
	caseInsensitiveFlag = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
)

// pattern is a compiled regular expression.
type pattern struct {
	*regexp.Regexp
	size int // about the number of its instructions
}

// patternCompiler compiles the patterns of one schema, up to maxPatternSize.
type patternCompiler struct {
	patterns  map[string]*pattern
	totalSize int
}

func (c *patternCompiler) isOverLimit() bool { return c.totalSize > maxPatternSize }

// compile is a jsonschema.RegexpEngine.
func (c *patternCompiler) compile(source string) (jsonschema.Regexp, error) {
	if compiled := c.patterns[source]; compiled != nil {
		return compiled, nil
	}
	c.totalSize += estimateParseSize(source)
	if c.isOverLimit() {
		return nil, errPatternsTooLarge
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	compiled := &pattern{size: countInstructions(tree)}
	c.totalSize += compiled.size
	if c.isOverLimit() {
		return nil, errPatternsTooLarge
	}
	compiled.Regexp, err = regexp.Compile(source)
	if err == nil {
		c.patterns[source] = compiled
	}
	return compiled, err
}

// estimateParseSize returns the cost of parsing source, in units of pattern.size. The parser expands each Unicode
// class, and visits every character of a case-insensitive range.
func estimateParseSize(source string) int {
	const classSize, rangeSize = 100, 1000
	size := len(source)/2 + classSize*(strings.Count(source, `\p`)+strings.Count(source, `\P`))
	if caseInsensitiveFlag.MatchString(source) {
		size += rangeSize * strings.Count(source, "-")
	}
	return size
}

func countInstructions(tree *syntax.Regexp) int {
	const boundsPerInstruction = instructionBytes / 4
	count := 1 + len(tree.Rune)
	if tree.Op == syntax.OpCharClass {
		count = 1 + len(tree.Rune)/boundsPerInstruction
	}
	for _, operand := range tree.Sub {
		count += countInstructions(operand)
	}
	if tree.Op == syntax.OpRepeat {
		count *= max(tree.Min, tree.Max, 1)
	}
	return min(count, maxPatternSize+1)
}

// checkRegexFormat replaces the library's check of the format "regex", which compiles the value.
func checkRegexFormat(value any) (err error) {
	if source, isString := value.(string); isString {
		_, err = syntax.Parse(source, syntax.Perl)
	}
	return err
}

// matchPattern reports whether text has a match of expression, which patternCompiler has compiled.
func (e *evaluator) matchPattern(expression jsonschema.Regexp, text string) bool {
	compiled, _ := expression.(*pattern)
	timePerRune := time.Duration(compiled.size) * instructionTime
	if worstTime := time.Duration(len(text)) * timePerRune; worstTime <= maxUnmeteredTime {
		const typicalSpeedup = 8
		return e.addSteps(1+int(worstTime/stepTime/typicalSpeedup)) && compiled.MatchString(text)
	}
	reader := &meteredReader{text: strings.NewReader(text), evaluator: e, timePerRune: timePerRune, meteredAt: time.Now()}
	return compiled.MatchReader(reader) && reader.addElapsedSteps()
}

// meteredReader counts the time of a match as steps, and ends the match when its evaluator stops. Most matches are far
// faster than their worst case, so that cannot be charged in advance.
type meteredReader struct {
	text        *strings.Reader
	evaluator   *evaluator
	timePerRune time.Duration
	worstTime   time.Duration // of the runes read since meteredAt
	meteredAt   time.Time
}

// ReadRune implements io.RuneReader.
func (r *meteredReader) ReadRune() (character rune, size int, err error) {
	r.worstTime += r.timePerRune
	if r.worstTime > maxUnmeteredTime && !r.addElapsedSteps() {
		return 0, 0, r.evaluator.err
	}
	return r.text.ReadRune()
}

// addElapsedSteps charges at most worstTime, since the rest was spent waiting for a processor.
func (r *meteredReader) addElapsedSteps() bool {
	now := time.Now()
	elapsed := min(now.Sub(r.meteredAt), r.worstTime)
	r.meteredAt = now
	r.worstTime = 0
	return r.evaluator.addSteps(int(elapsed / stepTime))
}
