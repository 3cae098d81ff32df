// Package exit maps errors to the exit statuses that scripts rely on.
package exit

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/rows"
)

// The exit statuses.
const (
	OK          = 0
	Failed      = 1 // the run could not be done
	Invalid     = 2 // wrong usage or an invalid file
	DeadLetters = 3
)

// ErrDeadLetters is returned by a command that has finished and has already reported its failed rows.
var ErrDeadLetters = errors.New("some rows failed")

type invalidError struct{ error }

func (e invalidError) Unwrap() error { return e.error }

// Invalidf returns an error, with the status Invalid, about the arguments or a file that they name.
func Invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// Status returns the exit status for err.
func Status(err error) int {
	_, isInvalidUsage := errors.AsType[invalidError](err)
	_, hasInvalidRows := errors.AsType[*rows.InvalidError](err)
	apiError, isAPIError := errors.AsType[*api.Error](err)
	switch {
	case err == nil:
		return OK
	case errors.Is(err, ErrDeadLetters):
		return DeadLetters
	case isInvalidUsage,
		hasInvalidRows,
		isAPIError && (apiError.Status == http.StatusBadRequest || apiError.Status == http.StatusRequestEntityTooLarge):
		return Invalid
	}
	return Failed
}
