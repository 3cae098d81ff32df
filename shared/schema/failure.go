package schema

import (
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// failure is why a value does not match a subschema. Its message is built only if it is reported.
type failure struct {
	instance *instance
	// Either assertions rejects the value, or reason is set. reason has a %s for subject, unless that is empty.
	assertions *jsonschema.Schema
	reason     string
	subject    string
	// closest is the failure of the alternative that got deepest into the value, if none matches.
	closest *failure
	// depth is that of the innermost instance among the failure and closest.
	depth int
}

// stoppedFailure unwinds an evaluation whose err is set.
var stoppedFailure = &failure{}

// formatMessage returns f with the innermost failure of its alternatives.
func (f *failure) formatMessage() string {
	innermost := f
	for innermost.closest != nil {
		innermost = innermost.closest
	}
	if innermost == f {
		return f.formatReason()
	}
	return f.formatReason() + "; the closest fails " + innermost.formatReason()
}

func (f *failure) formatReason() string {
	reason := f.reason
	if f.subject != "" {
		reason = fmt.Sprintf(reason, f.subject)
	}
	if f.assertions != nil {
		reason = strings.ReplaceAll(formatCause(f.assertions.Validate(f.instance.value)), "at '': ", "")
	}
	return fmt.Sprintf("at '%s': %s", f.instance.formatPointer(), reason)
}

// selectDeeper returns the failure that is deeper in the value. first may be nil.
func selectDeeper(first, second *failure) *failure {
	if first == nil || second.depth > first.depth {
		return second
	}
	return first
}
