package schema

import (
	"github.com/bits-and-blooms/bitset"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// application is the state of applying one subschema to one value. Its methods return nil if the value matches.
type application struct {
	*evaluator
	memoKey
	evaluated *bitset.BitSet
}

func (a *application) applyKeywords() *failure {
	if f := a.checkAssertions(); f != nil {
		return f
	}
	if a.graph.tracksEvaluation {
		a.evaluated = new(bitset.BitSet)
	}
	if f := a.applyTypedKeywords(); f != nil {
		return f
	}
	if f := a.applyAll(a.listReferences()); f != nil {
		return f
	}
	if f := a.applyAll(a.node.AllOf); f != nil {
		return f
	}
	if f := a.applyAlternatives(); f != nil {
		return f
	}
	if f := a.applyConditions(); f != nil {
		return f
	}
	return a.applyUnevaluated()
}

func (a *application) newFailure(reason, subject string) *failure {
	return &failure{instance: a.instance, depth: a.instance.depth, reason: reason, subject: subject}
}

func (a *application) checkAssertions() *failure {
	if !a.addSteps(a.estimateAssertionSteps()) {
		return stoppedFailure
	}
	if a.node.assertions.Validate(a.instance.value) != nil {
		return &failure{instance: a.instance, depth: a.instance.depth, assertions: a.node.assertions}
	}
	return nil
}

// estimateAssertionSteps returns the cost of the library's checks, which cannot be interrupted.
func (a *application) estimateAssertionSteps() int {
	const lookupsPerStep, bytesPerStep, formatBytesPerStep, maxPairwiseItems = 16, 256, 8, 20
	n := a.node
	in := a.instance
	steps := (n.nameCount+n.constantCount+len(in.children))/lookupsPerStep + min(in.numberCost, 1)*n.constantCount
	if len(in.children) == 0 {
		steps += in.textBytes/bytesPerStep + in.numberCost*(1+n.constantCount)
	} else if n.UniqueItems {
		steps += (in.valueCount + in.textBytes/bytesPerStep + in.numberCost) * min(len(in.children), maxPairwiseItems) / 4
	}
	if text, isString := in.value.(string); isString && n.Format != nil {
		steps += len(text) / formatBytesPerStep
		if n.Format.Name == "regex" {
			steps += estimateParseSize(text) * baseStepLimit / maxPatternSize
		}
	}
	return steps
}

func (a *application) listReferences() []*jsonschema.Schema {
	n := a.node
	var targets []*jsonschema.Schema
	if n.Ref != nil {
		targets = append(targets, n.Ref)
	}
	if target := n.RecursiveRef; target != nil && target.RecursiveAnchor {
		targets = append(targets, a.scope.resolveAnchor("", target))
	} else if target != nil {
		targets = append(targets, target)
	}
	if dynamic := n.DynamicRef; dynamic != nil && dynamic.Anchor != "" && dynamic.Ref.DynamicAnchor == dynamic.Anchor {
		targets = append(targets, a.scope.resolveAnchor(dynamic.Anchor, dynamic.Ref))
	} else if dynamic != nil {
		targets = append(targets, dynamic.Ref)
	}
	return targets
}

// applyInPlace applies s, which may be nil, to the same value.
func (a *application) applyInPlace(s *jsonschema.Schema) *failure {
	if s == nil {
		return nil
	}
	result := a.evaluate(s, a.instance, a.scope)
	if result.failure == nil && result.evaluated != nil {
		a.evaluated.InPlaceUnion(result.evaluated)
	}
	return result.failure
}

func (a *application) applyAll(subschemas []*jsonschema.Schema) *failure {
	for _, s := range subschemas {
		if f := a.applyInPlace(s); f != nil {
			return f
		}
	}
	return nil
}

func (a *application) applyAlternatives() *failure {
	sufficientCount := 1
	if a.graph.tracksEvaluation { // every matching alternative evaluates children
		sufficientCount = len(a.node.AnyOf)
	}
	if _, f := a.countMatches("anyOf", a.node.AnyOf, sufficientCount); f != nil {
		return f
	}
	matchCount, f := a.countMatches("oneOf", a.node.OneOf, 2)
	if matchCount > 1 {
		return a.newFailure("several alternatives of oneOf match", "")
	}
	return f
}

// countMatches applies alternatives until sufficientCount match. It fails if there are some and none matches.
func (a *application) countMatches(
	keyword string, alternatives []*jsonschema.Schema, sufficientCount int,
) (matchCount int, f *failure) {
	var closest *failure
	for index := 0; index < len(alternatives) && matchCount < sufficientCount; index++ {
		if mismatch := a.applyInPlace(alternatives[index]); mismatch != nil {
			closest = selectDeeper(closest, mismatch)
		} else {
			matchCount++
		}
	}
	if matchCount == 0 && closest != nil {
		f = a.newFailure("no alternative of %s matches", keyword)
		f.closest = closest
		f.depth = closest.depth
	}
	return matchCount, f
}

func (a *application) applyConditions() *failure {
	n := a.node
	if n.Not != nil && a.evaluate(n.Not, a.instance, a.scope).failure == nil {
		return a.newFailure("the value matches the subschema of not", "")
	}
	switch {
	case n.If == nil:
		return nil
	case a.applyInPlace(n.If) == nil:
		return a.applyInPlace(n.Then)
	default:
		return a.applyInPlace(n.Else)
	}
}
