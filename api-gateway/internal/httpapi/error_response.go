package httpapi

import (
	"net/http"
	"strings"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/shared/api"
	"github.com/barge/barge/shared/natsutil"
	"github.com/barge/barge/shared/protocol"
)

// AnthropicVersion returns the anthropic-version header, which all of Anthropic's SDKs send.
func (c *RequestContext) AnthropicVersion() string { return c.HTTP.Get("Anthropic-Version") }

// IsAnthropic reports whether the caller expects Anthropic's envelope.
func (c *RequestContext) IsAnthropic() bool {
	return c.AnthropicVersion() != "" || strings.HasPrefix(c.HTTP.Path(), "/v1/messages")
}

// WriteError responds with err, in the error envelope that the client expects.
func (c *RequestContext) WriteError(err error) {
	apiError := api.AsError(err)
	data, _ := natsutil.Encode(apiError.Envelope()) // strings and numbers always encode
	if c.IsAnthropic() {
		data = protocol.ConvertError(protocol.Anthropic, apiError.Status, data, c.RequestID)
	}
	switch apiError.Status {
	case http.StatusConflict, http.StatusInsufficientStorage:
		// The SDKs would retry these permanent errors by default.
		c.HTTP.Set("X-Should-Retry", "false")
	case http.StatusServiceUnavailable:
		c.HTTP.Set(fiber.HeaderRetryAfter, "1")
	}
	c.HTTP.Status(apiError.Status)
	c.writeJSON(data)
}
