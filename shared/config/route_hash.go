package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
)

// Hash identifies what the route changes in a request that names rowModel: the
// model name that is sent, extra_body, default_max_tokens and sampling. It is ""
// if it changes nothing, and does not depend on rowModel otherwise. Users keep
// it in their result files, so it must never change.
func (r Route) Hash(rowModel string) string {
	changes := r.Upstream.describeRequestChanges()
	if r.UpstreamModel == rowModel && changes == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(r.UpstreamModel + changes))
	return hex.EncodeToString(digest[:8])
}

// describeRequestChanges has a line for each setting that changes requests. u may be nil.
func (u *Upstream) describeRequestChanges() string {
	if u == nil {
		return ""
	}
	var changes string
	if len(u.ExtraBody) > len("{}") {
		extraBody := u.ExtraBody.Clone()
		_ = extraBody.Canonicalize(jsontext.CanonicalizeRawInts(false)) // the loader wrote valid JSON
		changes += "\nextra_body=" + string(extraBody)
	}
	if u.DefaultMaxTokens != 0 {
		changes += fmt.Sprint("\ndefault_max_tokens=", u.DefaultMaxTokens)
	}
	if u.Sampling != "" {
		changes += fmt.Sprint("\nsampling=", u.Sampling)
	}
	return changes
}
