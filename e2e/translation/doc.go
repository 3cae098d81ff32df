// Package translation checks what shared/translate reads and writes against the
// types of OpenAI's and Anthropic's own SDKs.
package translation
