package schema

import (
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// applyTypedKeywords applies the keywords that depend on the type of the value, other than its assertions.
func (a *application) applyTypedKeywords() *failure {
	switch value := a.instance.value.(type) {
	case string:
		if expression := a.node.Pattern; expression != nil && !a.matchPattern(expression, value) {
			return a.newFailure("the value does not match pattern '%s'", expression.String())
		}
	case map[string]any:
		if f := a.applyToChildren(a.applyToMember); f != nil {
			return f
		}
		return a.applyDependencies(value)
	case []any:
		if f := a.applyToChildren(a.applyToItem); f != nil {
			return f
		}
		return a.applyContains()
	}
	return nil
}

func (a *application) applyToChildren(apply func(index int) *failure) *failure {
	for index := range a.instance.children {
		if f := apply(index); f != nil {
			return f
		}
	}
	return nil
}

// applyToChild applies keywordValue, which is a subschema, a bool or nil, to the child at index.
func (a *application) applyToChild(keywordValue any, index int) (f *failure) {
	child := &a.instance.children[index]
	switch s := keywordValue.(type) {
	case bool:
		if _, isItem := a.instance.value.([]any); !s && isItem {
			return a.newFailure("the item at index %s is not allowed", strconv.Itoa(index))
		} else if !s {
			return a.newFailure("additional properties %s not allowed", "'"+shortenText(child.name)+"'")
		}
	case *jsonschema.Schema:
		if s == nil {
			return nil
		}
		f = a.evaluate(s, child, a.scope).failure
	default:
		return nil
	}
	if f == nil && a.evaluated != nil {
		a.evaluated.Set(uint(index))
	}
	return f
}

func (a *application) applyToMember(index int) *failure {
	n := a.node
	name := a.instance.children[index].name
	if n.PropertyNames != nil && a.evaluate(n.PropertyNames, newInstance(name), a.scope).failure != nil {
		return a.newFailure("the name %s does not match propertyNames", "'"+shortenText(name)+"'")
	}
	property, isDeclared := n.Properties[name]
	if f := a.applyToChild(property, index); f != nil {
		return f
	}
	for expression, s := range n.PatternProperties {
		if !a.matchPattern(expression, name) {
			continue
		}
		isDeclared = true
		if f := a.applyToChild(s, index); f != nil {
			return f
		}
	}
	switch {
	case a.err != nil:
		return stoppedFailure
	case isDeclared:
		return nil
	}
	return a.applyToChild(n.AdditionalProperties, index)
}

func (a *application) applyDependencies(object map[string]any) *failure {
	var subschemas []*jsonschema.Schema
	for name, dependency := range a.node.Dependencies {
		s, _ := dependency.(*jsonschema.Schema) // a list of names is an assertion
		if _, isPresent := object[name]; isPresent {
			subschemas = append(subschemas, s)
		}
	}
	for name, s := range a.node.DependentSchemas {
		if _, isPresent := object[name]; isPresent {
			subschemas = append(subschemas, s)
		}
	}
	return a.applyAll(subschemas)
}

func (a *application) applyToItem(index int) *failure {
	n := a.node
	prefix := n.PrefixItems
	var rest any = n.Items2020
	switch items := n.Items.(type) { // the drafts before 2020
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		prefix = items
		rest = n.AdditionalItems
	}
	if index < len(prefix) {
		return a.applyToChild(prefix[index], index)
	}
	return a.applyToChild(rest, index)
}

func (a *application) applyContains() *failure {
	n := a.node
	if n.Contains == nil {
		return nil
	}
	matchCount := 0
	for index := range a.instance.children {
		if a.evaluate(n.Contains, &a.instance.children[index], a.scope).failure != nil {
			continue
		}
		matchCount++
		if a.evaluated != nil && n.DraftVersion >= 2020 {
			a.evaluated.Set(uint(index))
		}
	}
	minCount := 1
	if n.MinContains != nil {
		minCount = *n.MinContains
	}
	if matchCount < minCount || n.MaxContains != nil && matchCount > *n.MaxContains {
		return a.newFailure("%s items match contains, which is too few or too many", strconv.Itoa(matchCount))
	}
	return nil
}

func (a *application) applyUnevaluated() *failure {
	s := a.node.UnevaluatedProperties
	if _, isArray := a.instance.value.([]any); isArray {
		s = a.node.UnevaluatedItems
	}
	if s == nil {
		return nil
	}
	return a.applyToChildren(func(index int) *failure {
		if a.evaluated.Test(uint(index)) {
			return nil
		}
		return a.applyToChild(s, index)
	})
}
