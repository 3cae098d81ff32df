package schema

import (
	"maps"
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// node is what an evaluator needs of one subschema.
type node struct {
	*jsonschema.Schema
	// assertions is the subschema without its pattern and without the keywords that apply other subschemas.
	assertions *jsonschema.Schema
	// isShared is true if several keywords lead to the subschema, so that its results are worth memoizing.
	isShared bool
	// resource is the enclosing subschema that has an $id, or the root, if that has a dynamic or recursive anchor.
	resource *node
	// dynamicAnchors is set for a resource. Its key is "" for $recursiveAnchor.
	dynamicAnchors map[string]*jsonschema.Schema
	// nameCount counts the names that the subschema looks up in an object.
	nameCount int
	// constantCount counts the values in const and enum, with their descendants.
	constantCount int
}

// graph holds the nodes that a root can reach.
type graph struct {
	nodes map[*jsonschema.Schema]*node
	// tracksEvaluation is true if a node has unevaluatedProperties or unevaluatedItems.
	tracksEvaluation bool
}

func newGraph(root *jsonschema.Schema) *graph {
	g := &graph{nodes: map[*jsonschema.Schema]*node{}}
	g.addEdge(root)
	return g
}

// addEdge records that a keyword leads to s, which may be nil.
func (g *graph) addEdge(s *jsonschema.Schema) {
	if existing := g.nodes[s]; existing != nil {
		existing.isShared = true
	} else if s != nil {
		g.addNode(s)
	}
}

func (g *graph) addNode(s *jsonschema.Schema) {
	n := &node{Schema: s, dynamicAnchors: readDynamicAnchors(s)}
	if s.Ref != nil && s.DraftVersion < 2019 { // these drafts ignore the siblings of $ref
		n.Schema = &jsonschema.Schema{Ref: s.Ref}
	}
	n.assertions = extractAssertions(n.Schema)
	n.nameCount = len(n.Required) + countNames(n.assertions.DependentRequired) + len(n.Dependencies) +
		len(n.DependentSchemas)
	if n.Const != nil {
		n.constantCount = countValues(*n.Const)
	}
	if n.Enum != nil {
		n.constantCount += countValues(n.Enum.Values)
	}
	g.nodes[s] = n
	g.tracksEvaluation = g.tracksEvaluation || n.UnevaluatedProperties != nil || n.UnevaluatedItems != nil

	resource := readResource(s)
	if g.nodes[resource] == nil {
		g.addNode(resource)
	}
	if len(g.nodes[resource].dynamicAnchors) > 0 {
		n.resource = g.nodes[resource]
	}
	for _, anchored := range n.dynamicAnchors {
		g.addEdge(anchored)
		g.nodes[anchored].isShared = true
	}
	for _, subschema := range listSubschemas(n.Schema) {
		g.addEdge(subschema)
	}
}

func extractAssertions(s *jsonschema.Schema) *jsonschema.Schema {
	assertions := &jsonschema.Schema{
		DraftVersion: 2020, Bool: s.Bool, Types: s.Types, Enum: s.Enum, Const: s.Const, Format: s.Format,
		MinProperties: s.MinProperties, MaxProperties: s.MaxProperties, Required: s.Required,
		DependentRequired: map[string][]string{},
		MinItems:          s.MinItems, MaxItems: s.MaxItems, UniqueItems: s.UniqueItems,
		MinLength: s.MinLength, MaxLength: s.MaxLength, MultipleOf: s.MultipleOf,
		Minimum: s.Minimum, Maximum: s.Maximum, ExclusiveMinimum: s.ExclusiveMinimum, ExclusiveMaximum: s.ExclusiveMaximum,
	}
	maps.Copy(assertions.DependentRequired, s.DependentRequired)
	for name, dependency := range s.Dependencies {
		if required, isList := dependency.([]string); isList {
			assertions.DependentRequired[name] = slices.Concat(assertions.DependentRequired[name], required)
		}
	}
	if s.Format != nil && s.Format.Name == "regex" {
		assertions.Format = &jsonschema.Format{Name: s.Format.Name, Validate: checkRegexFormat}
	}
	return assertions
}

func countNames(requiredByName map[string][]string) (count int) {
	for _, required := range requiredByName {
		count += 1 + len(required)
	}
	return count
}

func countValues(value any) int { return newInstance(value).valueCount }

// readResource and readDynamicAnchors read fields that the library does not export. TestEvaluatorAgreesWithLibrary
// fails if a release changes them.
func readResource(s *jsonschema.Schema) *jsonschema.Schema {
	return (*jsonschema.Schema)(reflect.ValueOf(s).Elem().FieldByName("resource").UnsafePointer())
}

func readDynamicAnchors(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	anchors := map[string]*jsonschema.Schema{}
	for entries := reflect.ValueOf(s).Elem().FieldByName("dynamicAnchors").MapRange(); entries.Next(); {
		anchors[entries.Key().String()] = (*jsonschema.Schema)(entries.Value().UnsafePointer())
	}
	if s.RecursiveAnchor && readResource(s) == s {
		anchors[""] = s
	}
	return anchors
}

func listSubschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.Items2020, s.Contains,
		s.PropertyNames, s.UnevaluatedProperties, s.UnevaluatedItems,
	})
	parts = slices.AppendSeq(parts, maps.Values(s.Properties))
	parts = slices.AppendSeq(parts, maps.Values(s.PatternProperties))
	parts = slices.AppendSeq(parts, maps.Values(s.DependentSchemas))
	if s.DynamicRef != nil {
		parts = append(parts, s.DynamicRef.Ref)
	}
	untypedValues := []any{s.Items, s.AdditionalItems, s.AdditionalProperties}
	for _, keywordValue := range slices.AppendSeq(untypedValues, maps.Values(s.Dependencies)) {
		switch part := keywordValue.(type) {
		case *jsonschema.Schema:
			parts = append(parts, part)
		case []*jsonschema.Schema:
			parts = append(parts, part...)
		}
	}
	return parts
}
