package billingmodel

import (
	"crypto/sha256"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	bytesPerToken = 4
	imageTokens   = 1500
)

// prefixKey identifies a cache entry.
type prefixKey [sha256.Size]byte

func (k prefixKey) extend(text string) prefixKey { return sha256.Sum256(append(k[:], text...)) }

// block is a tool, a text or another part of a prompt.
type block struct {
	role, text  string
	key         prefixKey // of the prefix that ends with it, which depends on where earlier blocks end
	totalTokens int       // of that prefix
	control     gjson.Result
	breakpoint  gjson.Result
}

type prompt struct {
	model      string
	key        prefixKey // of the model and prompt_cache_key
	blocks     []block
	totalBytes int
}

func parsePrompt(body gjson.Result) *prompt {
	p := &prompt{model: body.Get("model").Str}
	p.key = p.key.extend(p.model + body.Get("prompt_cache_key").Str)
	p.addContent("tools", body.Get("tools"))
	p.addContent("system", body.Get("system"))
	for _, message := range body.Get("messages").Array() {
		p.addContent(message.Get("role").Str, message.Get("content"))
	}
	return p
}

func (p *prompt) addContent(role string, content gjson.Result) {
	for _, part := range content.Array() { // a string is its only element
		b := block{role: role, text: part.Str + part.Get("text").Str, key: p.key}
		if part.IsObject() {
			b.control = part.Get("cache_control")
			b.breakpoint = part.Get("prompt_cache_breakpoint")
		}
		if part.IsObject() && part.Get("type").Str != "text" {
			for name, value := range part.ForEach {
				if name.Str != "cache_control" && name.Str != "prompt_cache_breakpoint" {
					b.text += value.Raw
				}
			}
		}
		p.totalBytes += len(b.text)
		if strings.HasPrefix(part.Get("type").Str, "image") {
			p.totalBytes += imageTokens*bytesPerToken - len(b.text)
		}
		if len(p.blocks) > 0 {
			b.key = p.blocks[len(p.blocks)-1].key
		}
		b.key = b.key.extend(role + b.text)
		b.totalTokens = p.totalBytes / bytesPerToken
		p.blocks = append(p.blocks, b)
	}
}

// ReadText returns the text that a model reads in a request body, however it is divided into blocks.
func ReadText(body string) string { return parsePrompt(gjson.Parse(body)).joinText() }

func (p *prompt) joinText() string {
	var text strings.Builder
	role := ""
	for _, b := range p.blocks {
		if b.role != role {
			role = b.role
			text.WriteString("<" + role + ">")
		}
		text.WriteString(b.text)
	}
	return text.String()
}
