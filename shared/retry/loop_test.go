package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopReturnsTheCauseOfItsEnd(t *testing.T) {
	errTransient := errors.New("transient")
	errPermanent := errors.New("permanent")
	for name, test := range map[string]struct {
		fourthError, expectedError  error
		loopTimeout, contextTimeout time.Duration
		expectedDuration            time.Duration
	}{
		"success":         {contextTimeout: time.Hour, expectedDuration: 6 * time.Second},
		"permanent error": {errPermanent, errPermanent, 0, time.Hour, 6 * time.Second},
		"loop timeout":    {nil, errTransient, 4 * time.Second, time.Hour, 3 * time.Second},
		"context timeout": {nil, context.DeadlineExceeded, 0, 2 * time.Second, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), test.contextTimeout)
			defer cancel()
			loop := Loop{
				InitialDelay: time.Second, MaxDelay: 3 * time.Second, Timeout: test.loopTimeout,
				IsRetryable: func(err error) bool { return errors.Is(err, errTransient) },
			}
			startedAt := time.Now()
			attemptCount := 0
			_, err := loop.Run(ctx, func() (int, error) {
				attemptCount++
				if attemptCount < 4 {
					return 0, errTransient
				}
				return 0, test.fourthError
			})
			duration := time.Since(startedAt)
			//nolint:errorlint // callers show the error's text, so it must not be wrapped
			if err != test.expectedError || duration != test.expectedDuration {
				t.Errorf("%s: %v after %s, expected %v after %s", name, err, duration, test.expectedError, test.expectedDuration)
			}
		})
	}
}
