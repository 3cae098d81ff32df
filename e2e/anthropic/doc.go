// Package anthropic tests Barge as a black box with Anthropic's Go SDK, and against upstreams that use Anthropic's
// protocol.
package anthropic
