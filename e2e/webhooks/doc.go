// Package webhooks checks the real binary's webhooks, with OpenAI's SDK as the receiver's verifier.
package webhooks
