package upstream

import (
	"cmp"
	"context"
	"errors"

	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/result"
	"github.com/barge/barge/shared/rows"
	"github.com/barge/barge/shared/schema"
)

// NewPanicOutcome returns the final outcome of a row whose request or response caused err, a recovered panic.
func NewPanicOutcome(err error) Outcome {
	return Outcome{Kind: Unsent, Cause: result.Error{Code: panics.Code, Message: err.Error()}}
}

// ValidateRow returns the outcome of a row that must not be sent to any upstream.
func ValidateRow(line *rows.Line) (outcome Outcome, isInvalid bool) {
	if line.Err != nil {
		return NewPanicOutcome(line.Err), true
	}
	if line.Skipped {
		cause := result.Error{
			Code:    result.CodeSkipped,
			Message: "The row was not sent, because it has no usable prompt values.",
		}
		return Outcome{Kind: Unsent, Cause: cause}, true
	}
	if line.Model != "" {
		return outcome, false
	}
	cause := cmp.Or(rows.CheckParams(line.Body), errors.New("the row names no model"))
	return NewInvalidOutcome(line.URL, "invalid_request", cause.Error()), true
}

// LoadSchema returns the schema that the row's output must match, or nil. If the schema is
// invalid, the row must not be sent and outcome is its result.
func LoadSchema(line *rows.Line, schemas *schema.Cache) (outputSchema *schema.Schema, outcome Outcome, isInvalid bool) {
	if !line.CheckSchema {
		return nil, outcome, false
	}
	outputSchema, err := schemas.ForRequest(line.URL, line.Body)
	if err != nil {
		return nil, NewInvalidOutcome(line.URL, "invalid_schema", err.Error()), true
	}
	return outputSchema, outcome, false
}

// ValidateSchema changes a success to a failure unless its output matches outputSchema, which
// may be nil. The failure is InvalidOutput if another sample may match, and Aborted if ctx or reserve
// has stopped the check.
func (o *Outcome) ValidateSchema(
	ctx context.Context, outputSchema *schema.Schema, endpoint string, reserve buffer.GrowFunc,
) {
	if outputSchema == nil || o.Kind != Succeeded && !o.isSchemaIgnored {
		return
	}
	switch err := outputSchema.Check(ctx, endpoint, o.Response.Body, reserve); {
	case err == nil:
		o.Kind = Succeeded
		o.Cause = result.Error{}
	case errors.Is(err, context.Canceled):
		o.Fail(Aborted, "check_cancelled", err)
		o.Response = result.Response{}
	case o.isSchemaIgnored: // the failure names the cause already
	case errors.Is(err, schema.ErrTooComplex):
		o.Fail(Unusable, "schema_too_complex", err)
	case errors.Is(err, schema.ErrTruncated) && o.isDeterministic:
		o.Fail(Unusable, "answer_cut_off", err)
	case errors.Is(err, schema.ErrTruncated):
		o.Fail(InvalidOutput, "answer_cut_off", err)
	case errors.Is(err, schema.ErrModelDeclined):
		o.Fail(InvalidOutput, "answer_refused", err)
	default:
		o.Fail(InvalidOutput, "schema_mismatch", err)
	}
}
