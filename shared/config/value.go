package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// reader keeps the first error, so that reading a field needs no check of its own.
type reader struct {
	file   string
	getenv func(string) (string, bool)
	err    error
}

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// value is a node of the YAML file, with its path.
type value struct {
	*reader
	node *yaml.Node
	path string // such as upstreams.gpu.timeout
}

func (v value) failf(format string, args ...any) {
	v.fail(
		fmt.Errorf("%s: line %d: %s: %s", v.file, v.node.Line, cmp.Or(v.path, "the file"), fmt.Sprintf(format, args...)))
}

func (v value) child(path string, node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{reader: v.reader, node: node, path: strings.TrimPrefix(path, ".")}
}

func (v value) isAbsent() bool { return v.node == nil || v.node.Tag == "!!null" }

// member is one entry of a mapping.
type member struct{ name, value value }

// members lists a mapping in order, followed by what `<<` merges into it.
func (v value) members() []member {
	if v.isAbsent() {
		return nil
	}
	if v.node.Kind != yaml.MappingNode {
		v.failf("expected lines of the form `name: value`")
		return nil
	}
	var own, merged []member
	for pair := range slices.Chunk(v.node.Content, 2) {
		name := v.child(v.path, pair[0])
		if name.node.Tag != "!!merge" {
			own = append(own, member{name: name, value: v.child(v.path+"."+name.node.Value, pair[1])})
			continue
		}
		for _, source := range v.child(v.path, pair[1]).items() {
			merged = append(merged, source.members()...)
		}
	}
	for _, m := range merged {
		if !slices.ContainsFunc(own, func(o member) bool { return o.name.node.Value == m.name.node.Value }) {
			own = append(own, m)
		}
	}
	return own
}

// items lists a sequence. Anything else is a list of one.
func (v value) items() []value {
	if v.isAbsent() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(fmt.Sprintf("%s[%d]", v.path, i), node)
	}
	return items
}

// fieldReaders maps the names that a mapping may hold to their readers.
type fieldReaders map[string]func(value)

// In `{key:s3cret}` the missing space makes the secret part of a name.
var printableFieldPattern = regexp.MustCompile(`^[A-Za-z_ -]{1,32}$`)

// read reads a mapping. A field with no value keeps its default.
func (known fieldReaders) read(v value) {
	for _, m := range v.members() {
		name := m.name.node.Value
		if read, ok := known[name]; ok {
			if !m.value.isAbsent() {
				read(m.value)
			}
			continue
		}
		fieldLabel := "(is a space missing after a colon?)"
		if printableFieldPattern.MatchString(name) {
			fieldLabel = fmt.Sprintf("%q", name)
		}
		knownNames := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
		m.name.failf("unknown field %s; the fields here are %s", fieldLabel, knownNames)
	}
}

var (
	variableReferencePattern = regexp.MustCompile(`\$?\$\{[^}]*\}?`)
	fileReferencePattern     = regexp.MustCompile(`^\$\{file:([^{]+)\}$`)
	variableNamePattern      = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)\}$`)
)

// text returns a scalar with each ${NAME} and ${file:PATH} replaced. The file is parsed by then,
// so no variable can add to its structure.
func (v value) text() string {
	if v.node.Kind != yaml.ScalarNode {
		v.failf("expected a single value")
		return ""
	}
	return variableReferencePattern.ReplaceAllStringFunc(v.node.Value, func(found string) string {
		if strings.HasPrefix(found, "$$") {
			return found[1:]
		}
		if match := fileReferencePattern.FindStringSubmatch(found); match != nil {
			return v.readFileReference(match[1])
		}
		match := variableNamePattern.FindStringSubmatch(found)
		if match == nil {
			v.failf("a variable is written ${NAME}, and a file ${file:PATH}; write $${ for the text ${")
			return ""
		}
		return v.getVariable(match[1])
	})
}

func (v value) getVariable(name string) string {
	text, isSet := v.getenv(name)
	if !isSet {
		v.failf("the environment variable %s is not set", name)
	}
	return text
}
