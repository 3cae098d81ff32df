package schema

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/buffer"
	"github.com/barge/barge/shared/protocol"
)

// The errors that Check wraps.
var (
	ErrTruncated     = errors.New("the output was cut off")
	ErrModelDeclined = errors.New("the model refused the request")
	ErrNotJSON       = errors.New("the output is not JSON")
	ErrMismatch      = errors.New("the output does not match the schema")
	ErrTooComplex    = errors.New("the output is too costly to check against the schema")
)

const (
	// valueBytes is the memory that one parsed JSON value takes.
	valueBytes    = 256
	maxValueCount = 1_000_000
)

// Check returns an error unless every choice in responseBody holds a complete JSON value that matches
// the schema; see protocol.ExtractJSON. The message is short, but may quote the response, so it belongs
// in the row's result and not in a log.
//
// A costly check stops with the error of ctx. reserve, which may be nil, is called with the memory that the check is
// about to take, and its error is returned.
func (s *Schema) Check(ctx context.Context, endpointPath string, responseBody []byte, reserve buffer.GrowFunc) error {
	samples := protocol.ExtractSamples(endpointPath, gjson.ParseBytes(responseBody))
	for i, sample := range samples {
		err := s.checkSample(ctx, sample, reserve)
		if err != nil && len(samples) > 1 {
			return fmt.Errorf("choice %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Schema) checkSample(ctx context.Context, sample protocol.Sample, reserve buffer.GrowFunc) error {
	switch sample.Incomplete {
	case batch.IncompleteTruncated:
		return fmt.Errorf("%w (%s); raise max_tokens (or max_completion_tokens, max_output_tokens)",
			ErrTruncated, sample.FinishReason)
	case batch.IncompleteRefused, batch.IncompleteFiltered:
		return fmt.Errorf("%w (%s)", ErrModelDeclined, sample.FinishReason)
	}
	text := protocol.ExtractJSON(sample.Text)
	if text == "" {
		return fmt.Errorf("%w: it is empty", ErrNotJSON)
	}
	return s.checkJSON(ctx, text, reserve)
}

func (s *Schema) checkJSON(ctx context.Context, text string, reserve buffer.GrowFunc) error {
	const textCopyCount = 4 // the response, the extracted text, the decoder's buffer and the decoded strings
	valueCount := estimateValueCount(text)
	if valueCount > maxValueCount {
		return fmt.Errorf("%w: it has more than %d values", ErrTooComplex, maxValueCount)
	}
	parsedBytes := int64(textCopyCount*len(text) + valueCount*valueBytes)
	if err := reserve.GrowTo(parsedBytes); err != nil {
		return err
	}
	output, err := parseJSON(strings.NewReader(text))
	if err != nil {
		return fmt.Errorf("%w: %s", ErrNotJSON, formatCause(err))
	}
	e := newEvaluator(
		ctx,
		s.graph,
		output,
		func(extraBytes int64) error { return reserve.GrowTo(parsedBytes + extraBytes) },
	)
	mismatch := e.evaluate(s.compiled, output, nil).failure
	if e.err != nil || mismatch == nil {
		return e.err
	}
	return fmt.Errorf("%w: %s", ErrMismatch, shortenText(mismatch.formatMessage()))
}

// estimateValueCount counts the commas and opening brackets of text that are outside strings.
func estimateValueCount(text string) (count int) {
	isInString := false
	for index := 0; index < len(text); index++ {
		switch character := text[index]; {
		case character == '\\':
			index++
		case character == '"':
			isInString = !isInString
		case !isInString && (character == ',' || character == '[' || character == '{'):
			count++
		}
	}
	return count
}
