// Package panics turns a panic into an error, so that data which triggers a bug fails
// only its own row or request. Stored data would otherwise crash the process at each start.
//
// Use it around code that parses user data or an upstream's response, and that leaves
// no lock held and no shared state half updated when it panics.
package panics

import (
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Code is the error code of a row or request that failed with ErrRecovered.
const Code = "internal_panic"

// maxFrameCount is the number of stack frames that an error names.
const maxFrameCount = 6

// ErrRecovered is wrapped by the error of a recovered panic. That error names the
// panic's location and holds no data, so it may be logged and shown to users.
var ErrRecovered = errors.New("internal error")

// Recover stores a panic in *err. Call it directly with defer.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("%w: %s in %s", ErrRecovered, describeValue(value), describeStack())
	}
}

// Catch returns the error of run, or of its panic.
func Catch(run func() error) (err error) {
	defer Recover(&err)
	return run()
}

// describeValue omits the text of any value that the runtime did not create, since it may quote a prompt.
func describeValue(value any) string {
	if runtimeErr, isRuntimeErr := value.(runtime.Error); isRuntimeErr {
		return runtimeErr.Error()
	}
	return fmt.Sprintf("a panic of type %T", value)
}

// describeStack names the innermost frames of the panic in progress, without their arguments.
func describeStack() string {
	const skippedFrameCount = 3 // Callers, describeStack and Recover
	callers := make([]uintptr, 4*maxFrameCount)
	frames := runtime.CallersFrames(callers[:runtime.Callers(skippedFrameCount, callers)])
	var locations []string
	for hasMore := true; hasMore && len(locations) < maxFrameCount; {
		var frame runtime.Frame
		frame, hasMore = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") {
			locations = append(locations, fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line))
		}
	}
	return strings.Join(locations, " < ")
}
