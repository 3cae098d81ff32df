package billingmodel

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	maxMarkers      = 4
	incrementTokens = 128 // of OpenAI's automatic cache
)

type entry struct {
	batch     string // of the request that wrote it
	readyAt   time.Time
	lifetime  time.Duration
	expiresAt time.Time
}

func (m *Meter) isCacheable(tokens int) bool { return tokens >= cmp.Or(m.MinPrefixTokens, 1024) }

// read reports whether key is readable, and if so renews it.
func (m *Meter) read(key prefixKey, batch string) bool {
	now := time.Now()
	e := m.entries[key]
	if e == nil || now.Before(e.readyAt) || !now.Before(e.expiresAt) || batch != "" && batch == e.batch {
		return false
	}
	e.expiresAt = now.Add(e.lifetime)
	return true
}

func (m *Meter) write(key prefixKey, batch string, lifetime time.Duration) {
	now := time.Now()
	if m.entries == nil {
		m.entries = map[prefixKey]*entry{}
	}
	if e := m.entries[key]; e != nil && now.Before(e.expiresAt) {
		return
	}
	if batch == "" {
		now = now.Add(m.Prefill)
	}
	m.entries[key] = &entry{batch: batch, readyAt: now, lifetime: lifetime, expiresAt: now.Add(lifetime)}
}

// useMarkers reads the longest cached prefix that ends at one of marked, and writes the later ones.
func (m *Meter) useMarkers(p *prompt, marked []block, batch string, lifetime time.Duration) tokenCounts {
	counts := tokenCounts{total: p.totalBytes / bytesPerToken}
	for _, b := range marked {
		if m.read(b.key, batch) {
			counts.read = b.totalTokens
		}
	}
	for _, b := range marked {
		if b.totalTokens <= counts.read || !m.isCacheable(b.totalTokens) {
			continue
		}
		counts.written = b.totalTokens - counts.read
		if b.control.Get("ttl").Str == "1h" {
			counts.writtenLong = counts.written
			m.write(b.key, batch, time.Hour)
		} else {
			m.write(b.key, batch, lifetime)
		}
	}
	return counts
}

func (m *Meter) useAnthropicCache(p *prompt, batch string) (tokenCounts, error) {
	marked := slices.DeleteFunc(slices.Clone(p.blocks), func(b block) bool { return !b.control.IsObject() })
	switch {
	case slices.ContainsFunc(p.blocks, func(b block) bool { return strings.TrimSpace(b.text) == "" }):
		return tokenCounts{}, errors.New("text content blocks must contain non-whitespace text")
	case slices.ContainsFunc(p.blocks, func(b block) bool { return b.breakpoint.Exists() }):
		return tokenCounts{}, errors.New("prompt_cache_breakpoint: extra inputs are not permitted")
	case len(marked) > maxMarkers:
		return tokenCounts{}, errors.New("a maximum of 4 blocks with cache_control may be provided")
	}
	return m.useMarkers(p, marked, batch, 5*time.Minute), nil
}

// useOpenAICache applies the rules of GPT-5.6 to a model with that in its name: every prompt has a breakpoint at its
// end, and a write has a surcharge. Other models take no breakpoint, and cache every prefix free of charge.
func (m *Meter) useOpenAICache(p *prompt, batch string) (tokenCounts, error) {
	marked := slices.DeleteFunc(slices.Clone(p.blocks), func(b block) bool { return !b.breakpoint.IsObject() })
	if strings.Contains(p.model, "gpt-5.6") && len(p.blocks) > 0 {
		return m.useMarkers(p, append(marked, p.blocks[len(p.blocks)-1]), batch, 30*time.Minute), nil
	}
	if len(marked) > 0 {
		return tokenCounts{}, errors.New("prompt_cache_breakpoint is not supported on this model")
	}
	counts := tokenCounts{total: p.totalBytes / bytesPerToken}
	key := p.key
	text := p.joinText()
	for tokens := incrementTokens; tokens <= min(counts.total, len(text)/bytesPerToken); tokens += incrementTokens {
		key = key.extend(text[(tokens-incrementTokens)*bytesPerToken : tokens*bytesPerToken])
		if m.read(key, batch) {
			counts.read = tokens
		} else if m.isCacheable(tokens) {
			m.write(key, batch, 5*time.Minute)
		}
	}
	return counts, nil
}
