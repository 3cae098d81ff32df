package driver

import (
	"net/http"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/protocol"
	"github.com/barge/barge/shared/translate"
)

// Base implements the methods of Protocol that depend only on an upstream's
// settings and dialect. Implementations embed it.
type Base struct {
	target         translate.Target
	extraMembers   []extraMember
	hasExtraMarker bool // extra_body has a cache marker
}

// extraMember is a member of the extra_body setting.
type extraMember struct {
	path  string // in sjson's syntax
	value []byte
}

// NewBase returns the Base of an upstream whose bodies are in dialect.
func NewBase(settings *config.Upstream, dialect protocol.Dialect, server string) Base {
	base := Base{target: translate.Target{
		Dialect:          dialect,
		Server:           server,
		TokenLimitField:  settings.MaxTokensField,
		DefaultMaxTokens: settings.DefaultMaxTokens,
		Sampling:         settings.Sampling,
	}}
	base.hasExtraMarker = translate.HasCacheMarkers(settings.ExtraBody)
	for name, value := range gjson.ParseBytes(settings.ExtraBody).ForEach {
		member := extraMember{path: ":" + gjson.Escape(name.Str), value: []byte(value.Raw)}
		base.extraMembers = append(base.extraMembers, member)
	}
	return base
}

// Target implements Protocol.
func (b *Base) Target() translate.Target { return b.target }

// BuildBody translates row if its dialect is not the target's, adds row.Cache and
// extra_body, and sets the upstream model. If none of these applies, it returns row.Body itself.
func (b *Base) BuildBody(row Request, target translate.Target) (endpoint string, body []byte, err error) {
	mayHaveMarkers := len(row.Cache.Prefixes) > 0 || protocol.DialectOf(row.Endpoint) != target.Dialect
	if mayHaveMarkers && row.Cache.Level == CacheFull {
		target.CacheMarker = target.SelectCacheMarker(row.UpstreamModel)
	}
	endpoint, body, err = translate.Request(row.Endpoint, row.Body, target)
	if err == nil {
		body, err = b.addCacheHints(endpoint, body, row.Cache, target)
	}
	if err != nil {
		return "", nil, err
	}
	for _, member := range b.extraMembers {
		body, err = sjson.SetRawBytes(body, member.path, member.value)
		if err != nil {
			return "", nil, err
		}
	}
	if row.UpstreamModel != row.Model {
		body, err = sjson.SetBytes(body, "model", row.UpstreamModel)
	}
	return endpoint, body, err
}

// NewHeader returns the header of a JSON request. Unless apiKey is empty, the
// field authName holds authPrefix followed by apiKey.
func NewHeader(authName, authPrefix, apiKey string) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"barge"}}
	if apiKey != "" {
		header.Set(authName, authPrefix+apiKey)
	}
	return header
}

// GetHeader is Header.Get for a name in canonical form, which it does not check.
func GetHeader(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
