package harness

import (
	"fmt"
	"slices"
	"strings"
)

// RequireNoError stops the test if err is not nil.
func RequireNoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Must is RequireNoError for a call that also returns a value: Must(os.ReadFile(name))(t).
func Must[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		RequireNoError(t, err)
		return value
	}
}

// AssertEqual marks the test as failed unless got equals expected.
func AssertEqual[V comparable](t T, description string, got, expected V) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %.1000s, expected %.1000s", description, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", expected))
	}
}

// AssertEqualSlices is AssertEqual for slices. An empty slice equals nil.
func AssertEqualSlices[V comparable](t T, description string, got, expected []V) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf("%s: got %v, expected %v", description, got, expected)
	}
}

// AssertAtMost fails the test if got is above the limit.
func AssertAtMost(t T, description string, got, limit int) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: got %d, expected at most %d", description, got, limit)
	}
}

// AssertContains fails the test unless text contains all of parts.
func AssertContains(t T, description, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s: %.2000s", part, description, text)
		}
	}
}

// AssertNotContains fails the test if text contains any of parts.
func AssertNotContains(t T, description, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if index := strings.Index(text, part); index >= 0 {
			t.Errorf("%q is in %s: %.400q", part, description, text[max(index-200, 0):])
		}
	}
}
