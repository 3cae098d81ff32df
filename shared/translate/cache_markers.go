package translate

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/protocol"
)

// The names of the member that ends a cached prefix.
const (
	MarkerCacheControl = "cache_control"           // Anthropic's
	MarkerBreakpoint   = "prompt_cache_breakpoint" // OpenAI's
)

// MaxCacheMarkers is the most that Anthropic accepts in a request.
const MaxCacheMarkers = 4

// CacheMarker is a member of a content block. The zero value is no marker.
type CacheMarker struct {
	Name  string
	Value string // a JSON object
}

// NewCacheMarker returns the marker with name, which may be empty. isLongLived selects the longer of its lifetimes.
func NewCacheMarker(name string, isLongLived bool) CacheMarker {
	switch {
	case name == MarkerCacheControl && isLongLived:
		return CacheMarker{Name: name, Value: `{"type":"ephemeral","ttl":"1h"}`}
	case name == MarkerCacheControl:
		return CacheMarker{Name: name, Value: `{"type":"ephemeral"}`}
	case name == MarkerBreakpoint: // its default of 30 minutes is nearer to 1 hour than its 12 hours are
		return CacheMarker{Name: name, Value: `{"mode":"explicit"}`}
	default:
		return CacheMarker{}
	}
}

// EncodeMember returns m as a member that follows another, or "" for no marker.
func (m CacheMarker) EncodeMember() string {
	if m.Name == "" {
		return ""
	}
	return `,"` + m.Name + `":` + m.Value
}

var (
	markerPattern = regexp.MustCompile(`"(?:cache_control|prompt_cache_breakpoint)"\s*:\s*\{`)
	// openAIModelPattern captures the version of a GPT model. Azure writes 3.5 as 35.
	openAIModelPattern = regexp.MustCompile(`(?:^|[/:])(?:gpt-(\d)(?:\.(\d+))?|gpt-oss|chatgpt-|o\d)`)
)

// HasCacheMarkers reports whether a request body has a marker. Text cannot match, since its quotes are escaped.
func HasCacheMarkers(body []byte) bool {
	return (bytes.Contains(body, []byte(MarkerCacheControl)) || bytes.Contains(body, []byte(MarkerBreakpoint))) &&
		markerPattern.Match(body)
}

// SelectCacheMarker returns the name of the marker that model probably takes on t, or "".
func (t Target) SelectCacheMarker(model string) string {
	if t.isServer(ServerVLLM, ServerLlamaCpp, ServerOllama) { // they cache every prefix
		return ""
	}
	if t.Dialect == protocol.Anthropic || t.Server == "" && strings.Contains(model, "claude") { // as gateways accept
		return MarkerCacheControl
	}
	takesBreakpoints := t.Server == ServerOpenAI // a deployment's name says nothing about its model
	if version := openAIModelPattern.FindStringSubmatch(model); version != nil {
		major, _ := strconv.Atoi(version[1]) // 0 if it is absent
		minor, _ := strconv.Atoi(version[2])
		takesBreakpoints = major > 5 || major == 5 && minor >= 6
	}
	if takesBreakpoints {
		return MarkerBreakpoint
	}
	return ""
}

// countExcessMarkers returns how many of the document's markers must be dropped for the target.
func (t *translation) countExcessMarkers() int {
	if t.target.CacheMarker != MarkerCacheControl {
		return 0
	}
	return len(markerPattern.FindAllStringIndex(t.document, -1)) - MaxCacheMarkers
}

// convertMarker returns the marker of object as the target's member, for use after another member, or "".
func (t *translation) convertMarker(object value) string {
	if t.target.CacheMarker == "" {
		return ""
	}
	marker := firstSet(object.Get(MarkerCacheControl), object.Get(MarkerBreakpoint))
	if !marker.IsObject() {
		return ""
	}
	t.markerCount++
	if t.markerCount <= t.excessMarkerCount { // the later markers end longer prefixes
		return ""
	}
	lifetime := marker.Get("ttl").Str
	return NewCacheMarker(t.target.CacheMarker, lifetime == "1h" || lifetime == "12h").EncodeMember()
}

// writeCacheControl writes the marker of a request or a tool, where only Anthropic's has an equivalent.
func (t *translation) writeCacheControl(object value) {
	if t.target.CacheMarker == MarkerCacheControl {
		t.write(t.convertMarker(object))
	}
}

// markLastPart adds the marker of block to the content part that was written last, unless that has one.
func (t *translation) markLastPart(block value) {
	marker := t.convertMarker(block)
	if last := len(t.out) - 1; marker != "" && t.out[last] == '}' && t.lastMarkerEnd != len(t.out) {
		t.out = t.out[:last]
		t.write(marker, `}`)
		t.lastMarkerEnd = len(t.out)
	}
}

// textList holds texts that are joined, and the markers between them.
type textList struct {
	texts   []string       // JSON strings
	markers map[int]string // from convertMarker, by the number of texts before each
}

// addMarker ends a prefix after the texts so far. marker may be empty.
func (l *textList) addMarker(marker string) {
	if marker == "" || len(l.texts) == 0 {
		return
	}
	if l.markers == nil {
		l.markers = map[int]string{}
	}
	l.markers[len(l.texts)] = marker
}

// writeTextList writes the joined texts as one string, or as text blocks that are split at the markers.
func (w *writer) writeTextList(list textList, separator string) {
	if list.markers == nil {
		w.writeJoined(list.texts, separator)
		return
	}
	w.write(`[`)
	var pending []string
	for index, text := range list.texts {
		pending = append(pending, text)
		if marker := list.markers[index+1]; marker != "" || index+1 == len(list.texts) {
			w.writeItem(`{"type":"text","text":`)
			w.writeJoined(pending, separator)
			w.write(marker, `}`)
			pending = []string{`""`} // so that the next block starts with separator
		}
	}
	w.write(`]`)
}
