package driver

// Kind classifies the outcome of a call by what it implies about the row and the upstream.
type Kind uint8

// The kinds of outcome.
const (
	Succeeded      Kind = iota // the response is the row's result
	InvalidOutput              // the model's output failed a check that another sample may pass
	Unusable                   // the upstream works, but no attempt can give a response that Barge can use
	Rejected                   // a 4xx or similar response, caused by the row or by the upstream
	Unsent                     // the row is invalid, or cannot be translated for this upstream
	ServerError                // 500, or a 2xx response without a finished payload
	TimedOut                   // no response within the upstream's timeout
	ConnectionLost             // 502, 504 or a closed connection
	Forbidden                  // 403
	Unauthorized               // 401
	RateLimited                // 429
	Overloaded                 // 503 or 529
	Unreachable                // no connection was established
	OutOfCredit                // a billing or spending limit
	Aborted                    // Barge cancelled the call
)

var errorTypes = [...]string{
	InvalidOutput:  "unfit_answer",
	Unusable:       "unusable_response",
	Rejected:       "rejected",
	Unsent:         "unsent",
	ServerError:    "server_error",
	TimedOut:       "timeout",
	ConnectionLost: "connection_lost",
	Forbidden:      "forbidden",
	Unauthorized:   "bad_key",
	RateLimited:    "rate_limited",
	Overloaded:     "overloaded",
	Unreachable:    "unreachable",
	OutOfCredit:    "out_of_credit",
	Aborted:        "abandoned",
}

// ErrorType returns the label value of k, which is empty for Succeeded. Spans and
// metrics use it instead of the upstream's code and message, which may quote a prompt.
func (k Kind) ErrorType() string { return errorTypes[k] }
