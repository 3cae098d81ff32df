package natsapi

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/disk"
	"github.com/barge/barge/shared/panics"
	"github.com/barge/barge/shared/rpc"
)

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"", "1", "7.783360", "0", "1.", ".1", "1.2.3", "+1", "2147483648"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseCursor(text)
		if err != nil {
			return
		}
		reparsed, err := parseCursor(parsed.String())
		if parsed.row < 1 || parsed.offset < 0 || reparsed != parsed || err != nil {
			t.Errorf("%q is read as %+v, and that as %+v, %v", text, parsed, reparsed, err)
		}
	})
}

func TestOnlyServerErrorsAreTransient(t *testing.T) {
	t.Parallel()
	internalErr := errors.New("internal")
	panicErr := api.AsError(panics.ErrRecovered)
	for _, err := range []error{disk.ErrFull, rpc.ErrUnavailable, nats.ErrTimeout} {
		if !isTransient(api.AsError(err), 1000) {
			t.Errorf("%q is permanent at delivery 1000, expected transient", err)
		}
	}
	for _, err := range []*api.Error{api.BadParam("model", "bad"), api.NotFound("file", "x"), panicErr} {
		if isTransient(err, 1) {
			t.Errorf("%q is transient, expected permanent", err)
		}
	}
	if !isTransient(api.AsError(internalErr), 1) || isTransient(api.AsError(internalErr), maxInternalErrors) {
		t.Errorf("expected an internal error to be transient only before delivery %d", maxInternalErrors)
	}
}

func TestInflightBytesAreLimitedPerWorkspace(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var l inflightLimiter
		size := rapid.IntRange(0, 8<<20).Draw(t, "size")
		acquiredCount := 0
		for l.tryAcquire("busy", size) {
			acquiredCount++
			if (acquiredCount-1)*(size+requestOverheadBytes) > maxInflightBytes {
				t.Fatalf("acquired %d requests, which exceeds maxInflightBytes", acquiredCount)
			}
		}
		if !l.tryAcquire("other", size) {
			t.Fatal("a request was rejected because of another workspace's requests")
		}
		l.release("busy", size)
		if !l.tryAcquire("busy", size) {
			t.Fatal("a request was rejected after a release")
		}
	})
}
