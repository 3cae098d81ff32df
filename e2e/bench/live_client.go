package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/barge/barge/e2e/harness"
)

// startLiveClient streams chat requests of up to maxTokens from the server at origin, as a Poisson process with
// meanInterval. stop waits for the open requests, and returns each request's time to its first token.
func (t *trial) startLiveClient(
	origin string,
	meanInterval time.Duration,
	maxTokens int,
) (stop func() []time.Duration) {
	var (
		mu          sync.Mutex
		firstTokens []time.Duration
		requests    sync.WaitGroup
	)
	stopped := make(chan struct{})
	generator := newTextGenerator("live")
	requests.Go(func() {
		for {
			prompt := generator.generateEnglish(400)
			requests.Go(func() {
				firstToken := t.timeFirstToken(origin, prompt, maxTokens)
				mu.Lock()
				defer mu.Unlock()
				firstTokens = append(firstTokens, firstToken)
			})
			select {
			case <-time.After(time.Duration(generator.random.ExpFloat64() * float64(meanInterval))):
			case <-stopped:
				return
			}
		}
	})
	return func() []time.Duration {
		close(stopped)
		requests.Wait()
		return firstTokens
	}
}

// timeFirstToken streams a whole response, and returns the time until its first event.
func (t *trial) timeFirstToken(origin, prompt string, maxTokens int) time.Duration {
	body := fmt.Sprintf(`{"stream":true,"max_tokens":%d,`, maxTokens) + harness.ChatBody(harness.Model, prompt)[1:]
	start := time.Now()
	response, err := http.Post(origin+harness.Chat, "application/json", strings.NewReader(body))
	t.requireNoError(err)
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	line, err := events.ReadString('\n')
	elapsed := time.Since(start)
	if err != nil || !strings.HasPrefix(line, "data:") {
		t.Fatalf("a stream with status %d began with %q: %v", response.StatusCode, line, err)
	}
	_, err = io.Copy(io.Discard, events)
	t.requireNoError(err)
	return elapsed
}
