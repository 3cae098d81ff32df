package driver

import (
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/barge/barge/shared/promptcache"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

// CacheLevel limits what Barge adds to a request for the prompt cache. A higher level omits more.
type CacheLevel uint8

// The levels.
const (
	CacheFull    CacheLevel = iota // markers, including a row's own under translation, and a key
	CacheKeyOnly                   // only prompt_cache_key
	CacheNone
)

// CacheHints is what a request should have for the upstream's prompt cache.
type CacheHints struct {
	Prefixes    []promptcache.Prefix // to mark, the shortest first
	IsLongLived bool
	Key         string // for prompt_cache_key
	Level       CacheLevel
}

// addCacheHints adds hints to a body in the dialect of target. A row's own markers and key take precedence.
func (b *Base) addCacheHints(endpoint string, body []byte, hints CacheHints, target translate.Target) ([]byte, error) {
	if len(hints.Prefixes) > 0 && target.CacheMarker != "" && !b.hasExtraMarker {
		marker := translate.NewCacheMarker(target.CacheMarker, hints.IsLongLived)
		body = promptcache.AddMarkers(endpoint, body, hints.Prefixes, marker)
	}
	const keyName = "prompt_cache_key"
	if hints.Key == "" || hints.Level == CacheNone || target.Dialect != protocol.OpenAI ||
		gjson.GetBytes(body, keyName).Str != "" {
		return body, nil
	}
	return sjson.SetBytes(body, keyName, hints.Key)
}
