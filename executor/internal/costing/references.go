package costing

import (
	"slices"
	"strings"

	"github.com/barge/barge/shared/protocol"
	"github.com/tidwall/gjson"
)

// maxReferencedTokens is assumed for a request whose provider adds input of unknown size.
const maxReferencedTokens = 200_000

// referenceMembers name content that the provider stores or fetches.
var referenceMembers = []string{
	"file_id", "file_url", "previous_response_id", "conversation", "web_search_options", "mcp_servers",
}

// countReferencedTokens returns the worst case of the input that body names but does not contain.
func countReferencedTokens(body []byte) int64 {
	return min(sumReferences(gjson.ParseBytes(body)), maxReferencedTokens)
}

func sumReferences(container gjson.Result) (tokenCount int64) {
	container.ForEach(func(name, value gjson.Result) bool {
		switch {
		case name.Str == "tools":
			if protocol.HasHostedTool(value) {
				tokenCount += maxReferencedTokens
			}
		case name.Str == "response_format", name.Str == "output_config", name.Str == "text", name.Str == "metadata":
			// Their members have the user's own names.
		case value.Type != gjson.Null && slices.Contains(referenceMembers, name.Str):
			tokenCount += maxReferencedTokens
		case (name.Str == "url" || name.Str == "image_url") && strings.HasPrefix(value.Str, "http"):
			tokenCount += inputSafetyFactor * imageTokens
		case name.Str == "source" && container.Get("type").Str == "document" && value.Get("type").Str == "url":
			tokenCount += maxReferencedTokens
		case value.Type == gjson.JSON:
			tokenCount += sumReferences(value)
		}
		return true
	})
	return tokenCount
}
