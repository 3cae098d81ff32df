package schema

import (
	"context"
	"fmt"
	"time"

	"github.com/bits-and-blooms/bitset"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A step is about the work of applying one subschema to one value. The limits are for an output of one value, and
// grow with the output.
const (
	stepTime         = 500 * time.Nanosecond
	baseStepLimit    = 1_000_000
	stepLimitPerUnit = 30
	// An evaluation ignores cancellation for this fraction of its limit, so that ordinary output is never discarded.
	uncancellableDivisor = 10
	stepsPerCheck        = 1024

	maxEvaluationDepth = 2000
	// memoEntryBytes is the memory of one memoized result, and frameBytes the stack of one level of evaluation.
	memoEntryBytes = 200
	frameBytes     = 2 << 10
	maxMemoBytes   = 128 << 20
)

// evaluator applies a schema to one output. The library's validator takes exponential time on recursive alternatives
// and cannot be interrupted, so it checks only the assertions of each subschema. The evaluator applies the subschemas,
// each at most once to each value.
type evaluator struct {
	ctx     context.Context
	graph   *graph
	reserve func(extraBytes int64) error

	memo      map[memoKey]applicationResult
	memoBytes int64
	scopes    map[scope]*scope
	depth     int

	stepCount, stepLimit, nextCheck int
	// err stops the evaluation, whose results are then meaningless.
	err error
}

// scope is the resources with dynamic anchors that an evaluation has entered, innermost first.
type scope struct {
	resource *node
	outer    *scope
}

// memoKey identifies the application of a subschema to a value.
type memoKey struct {
	node     *node
	instance *instance
	scope    *scope
}

// applicationResult is the result of applying a subschema to a value.
type applicationResult struct {
	failure *failure // nil if the value matches
	// evaluated has the indexes of the children to which a subschema applied, if graph.tracksEvaluation.
	evaluated *bitset.BitSet
}

func newEvaluator(ctx context.Context, g *graph, output *instance, reserve func(int64) error) *evaluator {
	const bytesPerUnit = 128
	limit := baseStepLimit + stepLimitPerUnit*(output.valueCount+output.textBytes/bytesPerUnit)
	return &evaluator{ctx: ctx, graph: g, reserve: reserve, stepLimit: limit, nextCheck: stepsPerCheck}
}

// addSteps reports whether the evaluation may continue for count more steps.
func (e *evaluator) addSteps(count int) bool {
	e.stepCount += count
	if e.err == nil && e.stepCount >= e.nextCheck {
		e.nextCheck = e.stepCount + stepsPerCheck
		e.err = e.checkLimits()
	}
	return e.err == nil
}

func (e *evaluator) checkLimits() error {
	switch {
	case e.stepCount > e.stepLimit:
		return fmt.Errorf("%w: it takes more than %d steps; simplify the schema", ErrTooComplex, e.stepLimit)
	case e.memoBytes > maxMemoBytes:
		return fmt.Errorf("%w: it takes more than %d MiB; simplify the schema", ErrTooComplex, maxMemoBytes>>20)
	case e.stepCount > e.stepLimit/uncancellableDivisor && e.ctx.Err() != nil:
		return e.ctx.Err()
	}
	return e.reserve(e.memoBytes + int64(e.depth)*frameBytes)
}

// evaluate applies s to in.
func (e *evaluator) evaluate(s *jsonschema.Schema, in *instance, outer *scope) applicationResult {
	n := e.graph.nodes[s]
	if e.depth == maxEvaluationDepth && e.err == nil {
		e.err = fmt.Errorf("%w: subschemas nest deeper than %d levels", ErrTooComplex, maxEvaluationDepth)
	}
	if !e.addSteps(1) {
		return applicationResult{failure: stoppedFailure}
	}
	key := memoKey{node: n, instance: in, scope: e.enterResource(n.resource, outer)}
	if n.isShared {
		if memoized, isFound := e.memo[key]; isFound {
			return memoized
		}
		e.memoize(key, applicationResult{failure: &failure{instance: in, reason: "the schema refers to itself without end"}})
	}
	a := application{evaluator: e, memoKey: key}
	e.depth++
	result := applicationResult{failure: a.applyKeywords()}
	e.depth--
	result.evaluated = a.evaluated
	if n.isShared {
		e.memoize(key, result)
	}
	return result
}

func (e *evaluator) memoize(key memoKey, result applicationResult) {
	if e.memo == nil {
		e.memo = map[memoKey]applicationResult{}
	}
	e.memo[key] = result
	e.memoBytes += memoEntryBytes / 2 // each key is stored before and after its application
	if result.evaluated != nil {
		e.memoBytes += int64(result.evaluated.BinaryStorageSize())
	}
}

// enterResource returns the scope inside resource, which may be nil. Equal scopes have the same address.
func (e *evaluator) enterResource(resource *node, outer *scope) *scope {
	if resource == nil {
		return outer
	}
	for entered := outer; entered != nil && e.addSteps(1); entered = entered.outer {
		if entered.resource == resource {
			return outer
		}
	}
	if e.scopes == nil {
		e.scopes = map[scope]*scope{}
	}
	inner := scope{resource: resource, outer: outer}
	if e.scopes[inner] == nil {
		e.scopes[inner] = &inner
		e.memoBytes += memoEntryBytes
	}
	return e.scopes[inner]
}

// resolveAnchor returns the outermost subschema in s with the dynamic anchor name, or else target.
func (s *scope) resolveAnchor(name string, target *jsonschema.Schema) *jsonschema.Schema {
	for ; s != nil; s = s.outer {
		if anchored := s.resource.dynamicAnchors[name]; anchored != nil {
			target = anchored
		}
	}
	return target
}
