package provider

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/barge/barge/e2e/fake"
)

// Step is a kind of request to the batch API.
type Step string

// The values of Step.
const (
	Upload   Step = "upload"
	Create   Step = "create"
	List     Step = "list"
	Poll     Step = "poll"
	Cancel   Step = "cancel"
	Download Step = "download"
	Delete   Step = "delete"
)

// Script returns the fault for a request. With a nil Script or a nil Fault, the request succeeds.
type Script func(Step) *Fault

// Fault makes a request fail. Without Reply or EndAtLine, the connection is dropped.
type Fault struct {
	Applied        bool   // the request still takes effect
	BeforeResponse func() // runs before the response ends
	Reply          *fake.Reply
	// BodyFraction is the fraction of the body to send. With EndAtLine, the body ends at a line break and the
	// response looks complete.
	BodyFraction float64
	EndAtLine    bool
}

// SetScript replaces the script.
func (p *Provider) SetScript(script Script) { p.withLock(func() { p.script = script }) }

func (p *Provider) handleStep(mux *http.ServeMux, pattern string, step Step, handle http.HandlerFunc) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var script Script
		var fault *Fault
		p.withLock(func() { script = p.script })
		if script != nil {
			fault = script(step)
		}
		if fault == nil {
			handle(w, r)
			return
		}
		recorder := httptest.NewRecorder()
		if fault.Applied || fault.BodyFraction > 0 {
			handle(recorder, r)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		fault.writeResponse(w, recorder.Body.String())
	})
}

func (f *Fault) writeResponse(w http.ResponseWriter, body string) {
	partialBody := body[:int(f.BodyFraction*float64(len(body)))]
	if f.BodyFraction > 0 && !f.EndAtLine {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = io.WriteString(w, partialBody)
		_ = http.NewResponseController(w).Flush()
	}
	if f.BeforeResponse != nil {
		f.BeforeResponse()
	}
	switch {
	case f.Reply != nil:
		w.WriteHeader(cmp.Or(f.Reply.Status, http.StatusOK))
		_, _ = io.WriteString(w, f.Reply.Body)
	case f.EndAtLine:
		_, _ = io.WriteString(w, partialBody[:strings.LastIndexByte(partialBody, '\n')+1])
	default:
		panic(http.ErrAbortHandler)
	}
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, fake.Error(status, code, message).Body)
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the client disconnected
}
