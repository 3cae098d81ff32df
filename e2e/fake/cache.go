package fake

import (
	"slices"
	"sync"
	"time"
)

// prefixCache is an LRU cache of documents, like a model server's KV cache.
type prefixCache struct {
	mu        sync.Mutex
	size      int
	prefill   time.Duration
	documents []cachedDocument // the least recently used comes first
}

type cachedDocument struct {
	text    string
	readyAt time.Time
}

// touch marks a document as used, and reports whether it was cached.
func (c *prefixCache) touch(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	document := cachedDocument{text: text, readyAt: now.Add(c.prefill)}
	index := slices.IndexFunc(c.documents, func(d cachedDocument) bool { return d.text == text })
	if index >= 0 {
		document = c.documents[index]
		c.documents = slices.Delete(c.documents, index, index+1)
	} else if len(c.documents) == c.size {
		c.documents = slices.Delete(c.documents, 0, 1)
	}
	c.documents = append(c.documents, document)
	return index >= 0 && !now.Before(document.readyAt)
}
