package panics_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/barge/barge/shared/panics"
)

const prompt = "a private prompt"

func readByte(index int) error { return errors.New(string(prompt[index])) }

func TestCatchNamesTheLocationAndOmitsTheData(t *testing.T) {
	for expected, run := range map[string]func() error{
		"index out of range [99] with length 16 in panics_test.readByte:": func() error { return readByte(99) },
		"a panic of type string in panics_test.TestCatch":                 func() error { panic(prompt) },
		"a panic of type *errors.errorString in panics_test.TestCatch":    func() error { panic(errors.New(prompt)) },
	} {
		err := panics.Catch(run)
		if !errors.Is(err, panics.ErrRecovered) || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected ErrRecovered with %q", err, expected)
		} else if strings.Contains(err.Error(), prompt) {
			t.Errorf("the error %v contains the prompt", err)
		}
	}
}

func TestCatchReturnsOtherErrorsUnchanged(t *testing.T) {
	for _, expected := range []error{nil, io.EOF} {
		if err := panics.Catch(func() error { return expected }); !errors.Is(err, expected) {
			t.Errorf("the error is %v, expected %v", err, expected)
		}
	}
}
