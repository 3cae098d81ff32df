package promptcache

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/barge/barge/shared/translate"
)

// NewKey returns the prompt_cache_key of the rows of workspace that start with prefix.
func NewKey(workspace string, prefix Prefix) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s", prefix, workspace))
	return "barge-" + hex.EncodeToString(digest[:16])
}

// replacement is the JSON that replaces the bytes of a body from start to end.
type replacement struct {
	start, end int
	json       string
}

// AddMarkers returns body with marker at the end of each of prefixes, which are ordered by length. It splits a text
// in which a prefix ends. It ignores a prefix that body does not have, and leaves a body with markers unchanged.
func AddMarkers(endpointPath string, body []byte, prefixes []Prefix, marker translate.CacheMarker) []byte {
	if translate.HasCacheMarkers(body) {
		return body
	}
	var marked []boundary
	for b := range scanBoundaries(endpointPath, body) {
		if b.block.kind != kindAutomatic && slices.Contains(prefixes, b.prefix) {
			marked = append(marked, b)
		}
		if b.prefix == prefixes[len(prefixes)-1] {
			break
		}
	}
	var replacements []replacement
	for len(marked) > 0 {
		b := marked[0].block
		var textOffsets []int
		for ; len(marked) > 0 && marked[0].block == b; marked = marked[1:] {
			textOffsets = append(textOffsets, marked[0].textOffset)
		}
		replacements = append(replacements, replacement{
			start: b.value.Index,
			end:   b.value.Index + len(b.value.Raw),
			json:  b.encodeMarked(getTextType(endpointPath), textOffsets, marker),
		})
	}
	slices.SortFunc(replacements, func(a, b replacement) int { return a.start - b.start })
	const extraCapacity = 512
	out := make([]byte, 0, len(body)+extraCapacity)
	copiedBytes := 0
	for _, r := range replacements {
		out = append(append(out, body[copiedBytes:r.start]...), r.json...)
		copiedBytes = r.end
	}
	return append(out, body[copiedBytes:]...)
}

// encodeMarked returns the JSON that replaces b, with marker at each of textOffsets.
func (b *block) encodeMarked(textType string, textOffsets []int, marker translate.CacheMarker) string {
	if b.kind == kindObject {
		object, _ := sjson.SetRaw(b.value.Raw, marker.Name, marker.Value) // it fails only for an invalid path
		return object
	}
	partStart := `{"type":"` + textType + `","text":"`
	var parts []string
	start := 0
	for _, end := range textOffsets {
		parts = append(parts, partStart+b.text[start:end]+`"`+marker.EncodeMember()+`}`)
		start = end
	}
	if start < len(b.text) {
		parts = append(parts, partStart+b.text[start:]+`"}`)
	}
	list := strings.Join(parts, ",")
	switch b.kind {
	case kindContent:
		return "[" + list + "]"
	case kindInput:
		return `[{"role":"user","content":[` + list + `]}]`
	default:
		return list
	}
}
