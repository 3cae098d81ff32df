package rows

import (
	"bytes"
	"slices"
	"strings"
)

// columnSet collects an input's column names in order of first use.
type columnSet struct {
	names     []string
	nameSet   map[string]bool
	nameBytes int
}

func (c *columnSet) add(row object) *fault {
	for i, m := range row {
		if i < len(c.names) && m.is(c.names[i]) || c.nameSet[string(m.name)] {
			continue
		}
		c.nameBytes += len(m.name)
		if len(c.names) == maxColumns || c.nameBytes > maxColumnBytes {
			return newTooManyColumnsFault()
		}
		if c.nameSet == nil {
			c.nameSet = map[string]bool{}
		}
		c.names = append(c.names, string(m.name))
		c.nameSet[string(m.name)] = true
	}
	return nil
}

// contains reports whether a column has that name, in any letter case or padding, or is the start of that path.
func (c *columnSet) contains(name string) bool {
	return slices.ContainsFunc(c.names, func(column string) bool { return matchesPath([]byte(column), name) })
}

func newTooManyColumnsFault() *fault {
	return newFatalFault(
		CodeTooManyColumns,
		"there are more than %d columns, or their names take more than %s",
		maxColumns,
		formatBytes(maxColumnBytes),
	)
}

// findColumn returns the value of the column that has exactly that name, or else of the one that differs only in
// letter case or padding. It returns nil if there is no such column.
func (o object) findColumn(name string) ([]byte, *fault) {
	var exact, loose []byte
	var exactCount, looseCount int
	for _, m := range o {
		if m.is(name) {
			exact = m.value
			exactCount++
		} else if matchesColumn(m.name, name) {
			loose = m.value
			looseCount++
		}
	}
	switch {
	case exactCount == 1:
		return exact, nil
	case exactCount == 0 && looseCount <= 1:
		return loose, nil
	}
	return nil, newAmbiguousColumnFault(name)
}

func newAmbiguousColumnFault(name string) *fault {
	return newFatalFault(CodeMissingColumn, "more than one column is named %s; rename all but one", quoteText(name))
}

var customIDSpellings = [][]byte{[]byte("custom id"), []byte("custom-id"), []byte("customid")}

func matchesColumn(found []byte, requested string) bool {
	requested = strings.TrimSpace(requested)
	found = bytes.TrimSpace(found)
	if requested == "custom_id" &&
		slices.ContainsFunc(customIDSpellings, func(other []byte) bool { return bytes.EqualFold(found, other) }) {
		return true
	}
	return bytes.EqualFold(found, []byte(requested))
}

func (o object) listNames() []string {
	names := make([]string, len(o))
	for i, m := range o {
		names[i] = string(m.name)
	}
	return names
}

func newMissingColumnFault(name string, columns []string) *fault {
	if name == "prompt" && slices.Equal(columns, []string{"custom_id", "params"}) {
		return newFault(
			CodeMissingColumn,
			`these are Anthropic's batch requests, which a file cannot hold; post them as "requests" to /v1/messages/batches`,
		)
	}
	if name == "prompt" {
		return newFault(CodeMissingColumn, `there is no "prompt" column; the columns are %s. `+
			`Choose one with --prompt-column NAME, or combine them with --template "{{NAME}}" `+
			`(in the API: prompt_column, template)`, quoteNames(columns))
	}
	return newFault(CodeMissingColumn, "there is no column %s; the columns are %s", quoteText(name), quoteNames(columns))
}
