package webhook

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barge/barge/notifier/internal/deliveryqueue"
	"github.com/barge/barge/notifier/internal/secret"
	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/config"
)

var failedAttempt = attemptResult{Error: new("the receiver responded with status 500")}

func TestRetriesBackOffForThreeDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &delivery{}
		queue := deliveryqueue.New(t.Context())
		start := time.Now()
		ended := make(chan struct{})
		var times []time.Duration
		var scheduleAttempt func()
		scheduleAttempt = func() {
			job := deliveryqueue.Job{URL: &url.URL{Host: "a"}, BatchID: "b", DueAt: d.NextAttemptAt}
			job.Attempt = func() deliveryqueue.Outcome {
				times = append(times, time.Since(start))
				d.recordAttempt(failedAttempt, d.Round, time.Now())
				if d.Status == api.DeliveryPending {
					scheduleAttempt()
				} else {
					close(ended)
				}
				return deliveryqueue.Outcome{IsFailure: true}
			}
			queue.Add("key", job)
		}
		d.beginRound(start)
		scheduleAttempt()
		<-ended
		queue.Wait()

		last := len(times) - 1
		if times[0] != 0 || times[1] > 5*time.Second || times[last].Round(time.Second) != 72*time.Hour || len(times) > 40 {
			t.Errorf("attempts at %v", times)
		}
		for i := 2; i < last; i++ {
			delay := times[i] - times[i-1]
			previous := times[i-1] - times[i-2]
			if delay > 4*time.Hour ||
				delay <= previous && delay < 3*time.Hour {
				t.Errorf("a delay of %v follows one of %v", delay, previous)
			}
		}
		if d.Status != api.DeliveryFailed || len(d.Attempts) != len(times) {
			t.Errorf("%s after %d attempts, of which %d are stored", d.Status, len(times), len(d.Attempts))
		}
	})
}

func TestResendIsNotCompletedByInFlightAttempt(t *testing.T) {
	d := &delivery{}
	now := time.Now()
	d.beginRound(now)
	inFlightRound := d.Round
	d.beginRound(now)
	d.recordAttempt(attemptResult{}, inFlightRound, now)
	if d.Status != api.DeliveryPending || !d.NextAttemptAt.Equal(now) || len(d.Attempts) != 1 {
		t.Errorf("got %+v", d)
	}
}

func TestOnlyLatestAttemptsAreStored(t *testing.T) {
	d := &delivery{}
	for i := range int64(2 * maxStoredAttempts) {
		d.beginRound(time.Now())
		d.recordAttempt(attemptResult{At: i}, d.Round, time.Now())
	}
	if len(d.Attempts) != maxStoredAttempts || d.Attempts[0].At != maxStoredAttempts {
		t.Errorf("%d attempts are stored, from number %d", len(d.Attempts), d.Attempts[0].At)
	}
}

func TestResponseDeterminesTheNextAttempt(t *testing.T) {
	for _, c := range []struct {
		httpStatus         int
		retryAfter         string
		expectedStatus     api.DeliveryStatus
		minDelay, maxDelay time.Duration
	}{
		{httpStatus: 410, expectedStatus: api.DeliveryFailed},
		{httpStatus: 200, retryAfter: "120", expectedStatus: api.DeliveryDelivered},
		{
			httpStatus: 429, retryAfter: "120", expectedStatus: api.DeliveryPending,
			minDelay: 2 * time.Minute, maxDelay: 2 * time.Minute,
		},
		{
			httpStatus: 503, retryAfter: "999999", expectedStatus: api.DeliveryPending,
			minDelay: time.Hour, maxDelay: time.Hour,
		},
		{
			httpStatus: 429, retryAfter: "soon", expectedStatus: api.DeliveryPending,
			minDelay: time.Second, maxDelay: initialRetryDelay,
		},
	} {
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.httpStatus)
		}))
		t.Cleanup(receiver.Close)
		poster := newHTTPPoster(config.NewLive(newConfigAllowing("127.0.0.0/8")))
		t.Cleanup(poster.close)
		now := time.Now()
		d := &delivery{BatchURL: receiver.URL}
		d.beginRound(now)
		attempt := poster.post(t.Context(), d, d.resolveURL(poster.config.Get()), &secret.Keyring{Current: "whsec_c2VjcmV0"})
		d.recordAttempt(attempt, d.Round, now)
		delay := max(d.NextAttemptAt.Sub(now), 0)
		if d.Status != c.expectedStatus || delay < c.minDelay || delay > c.maxDelay {
			t.Errorf("%+v: the delivery is %s, with the next attempt in %v", c, d.Status, delay)
		}
	}
}
