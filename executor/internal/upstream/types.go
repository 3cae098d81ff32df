package upstream

import "github.com/barge/barge/executor/internal/upstream/driver"

// The types that callers of a Client share with the protocols. They are
// declared, and documented, in package driver, which this package imports.
type (
	// Request is a row and the model to run it on.
	Request = driver.Request
	// CacheHints is what a Request should have for the prompt cache.
	CacheHints = driver.CacheHints
	// Kind classifies an Outcome.
	Kind = driver.Kind
	// Quota is the remainder of one rate limit.
	Quota = driver.Quota
	// Quotas holds a Quota for requests and one for tokens.
	Quotas = driver.Quotas
)

// CacheNone is the CacheHints.Level of a request that gets nothing for the prompt cache.
const CacheNone = driver.CacheNone

// The kinds of outcome.
const (
	Succeeded      = driver.Succeeded
	InvalidOutput  = driver.InvalidOutput
	Unusable       = driver.Unusable
	Rejected       = driver.Rejected
	Unsent         = driver.Unsent
	ServerError    = driver.ServerError
	TimedOut       = driver.TimedOut
	ConnectionLost = driver.ConnectionLost
	Forbidden      = driver.Forbidden
	Unauthorized   = driver.Unauthorized
	RateLimited    = driver.RateLimited
	Overloaded     = driver.Overloaded
	Unreachable    = driver.Unreachable
	OutOfCredit    = driver.OutOfCredit
	Aborted        = driver.Aborted
)
