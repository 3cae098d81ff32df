// Package streaming tests that a streamed call stores the response of a plain one, against the official SDKs'
// accumulators and through nginx.
package streaming
