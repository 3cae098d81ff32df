package server

import (
	"bytes"
	"regexp"

	"github.com/valyala/fasthttp"
)

var repeatedSlashPattern = regexp.MustCompile(`//+`)

// mergeSlashes routes an API path with repeated slashes, which some clients produce when they join URLs, as if it had
// single ones. Other paths are unchanged, so that //metrics cannot bypass a proxy's rule for /metrics.
func mergeSlashes(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(request *fasthttp.RequestCtx) {
		uri := request.URI()
		if path := uri.PathOriginal(); bytes.Contains(path, []byte("//")) {
			if merged := repeatedSlashPattern.ReplaceAll(path, []byte("/")); bytes.HasPrefix(merged, []byte("/v1/")) {
				uri.SetPathBytes(merged)
			}
		}
		next(request)
	}
}
