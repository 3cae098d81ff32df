package promptcache

import (
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/barge/barge/shared/translate"
)

const (
	// minPrefixBytes is about 512 tokens of dense text, the shortest prefix that any model caches.
	minPrefixBytes = 1536
	// splitSpacing is the minimum distance in bytes between two boundaries in a text.
	splitSpacing = 64
)

// Prefix identifies the start of a prompt, with the model and the parameters that select its cache entry.
type Prefix = uint64

// boundary is a position at which a prefix may end.
type boundary struct {
	prefix      Prefix
	prefixBytes int
	block       *block
	textOffset  int // in block.text; its length at the end of the block
}

func (b boundary) isBlockEnd() bool { return b.textOffset == len(b.block.text) }

// scanBoundaries yields the boundaries of a request body that follow minPrefixBytes, in order.
func scanBoundaries(endpointPath string, body []byte) iter.Seq[boundary] {
	return func(yield func(boundary) bool) {
		var current boundary
		if translate.HasCacheMarkers(body) { // such a row shares no entry with one that Barge marks
			current.prefix = 1
		}
		advance := func(raw string, size int) {
			current.prefix = xxh3.HashStringSeed(raw, current.prefix)
			current.prefixBytes += size
		}
		blocks := listBlocks(endpointPath, string(body))
		for index := range blocks {
			b := &blocks[index]
			current.block = b
			current.textOffset = 0
			for current.textOffset < len(b.text) {
				end := findNextSplit(b.text, current.textOffset)
				advance(b.text[current.textOffset:end], end-current.textOffset)
				current.textOffset = end
				if end < len(b.text) && current.prefixBytes >= minPrefixBytes && !yield(current) {
					return
				}
			}
			switch {
			case b.text != "":
				advance("", 0)
			case b.isMedia:
				advance(b.value.Raw, max(len(b.value.Raw), minMediaBytes))
			default:
				advance(b.value.Raw, len(b.value.Raw))
			}
			if b.kind != kindContext && b.value.Exists() && current.prefixBytes >= minPrefixBytes && !yield(current) {
				return
			}
		}
	}
}

// findNextSplit returns the next position after start at which text, the content of a JSON string, may be split, or
// len(text). It prefers the start of a line, then a space. Neither side is blank, which Anthropic rejects.
func findNextSplit(text string, start int) int {
	start = skipWhiteSpace(text, start)
	windowStart := start + splitSpacing
	if windowStart >= len(text) {
		return len(text)
	}
	window := text[windowStart:min(windowStart+splitSpacing, len(text))]
	split := windowStart + strings.IndexByte(window, ' ')
	if index := strings.Index(window, `\n`); index >= 0 && text[windowStart+index-1] != '\\' {
		split = windowStart + index
		for strings.HasPrefix(text[split:], `\n`) {
			split += len(`\n`)
		}
	} else if split < windowStart {
		for split = start; split < windowStart; {
			_, size := decodeCharacter(text[split:])
			split += size
		}
	}
	if skipWhiteSpace(text, split) == len(text) {
		return len(text)
	}
	return split
}

// skipWhiteSpace returns the position of the first character from start on that is not white space, or len(text).
func skipWhiteSpace(text string, start int) int {
	for start < len(text) {
		character, size := decodeCharacter(text[start:])
		if character > ' ' && !unicode.IsSpace(character) {
			break
		}
		start += size
	}
	return start
}

// decodeCharacter returns the first character of the content of a JSON string, and its size. A control character with
// a short escape is returned as a space, and a surrogate pair as its first half.
func decodeCharacter(text string) (character rune, size int) {
	const escapeSize = len(`\u0000`)
	switch {
	case text[0] != '\\' || len(text) == 1:
		return utf8.DecodeRuneInString(text)
	case strings.IndexByte("bfnrt", text[1]) >= 0:
		return ' ', len(`\n`)
	case text[1] != 'u' || len(text) < escapeSize:
		return rune(text[1]), len(`\"`)
	}
	code, _ := strconv.ParseUint(text[len(`\u`):escapeSize], 16, 16) // a row is valid JSON
	if isHighSurrogate := code>>10 == 0xD800>>10; isHighSurrogate && len(text) >= 2*escapeSize &&
		strings.HasPrefix(text[escapeSize:], `\u`) {
		return rune(code), 2 * escapeSize
	}
	return rune(code), escapeSize
}
