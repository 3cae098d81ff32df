package protocol

import "github.com/tidwall/gjson"

// HasHostedTool reports whether tools, a request's member, has a tool that is not a function of the caller's. The
// provider runs such a tool itself, and adds its results to the input.
func HasHostedTool(tools gjson.Result) bool {
	for _, tool := range tools.ForEach {
		if toolType := tool.Get("type").Str; toolType != "" && toolType != "function" && toolType != "custom" {
			return true
		}
	}
	return false
}
