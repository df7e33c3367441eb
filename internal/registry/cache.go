package registry

import (
	"sync"
	"time"
)

const (
	// maxCacheBytes fits the largest schema twice.
	maxCacheBytes = 2 * maxSchemaBytes
	// entryOverheadBytes approximates the size of an entry or a reference without its text.
	entryOverheadBytes = 128

	// An error is cached only long enough to avoid a request for each record, because the schema may be
	// registered at any moment.
	errorTTL        = 2 * time.Second
	maxCachedErrors = 1024
)

// cacheEntry is a document, or the reason why the registry has none.
type cacheEntry struct {
	document *document
	err      error
}

func (d *document) size() int {
	size := entryOverheadBytes + len(d.Text) + len(d.Type)
	for _, ref := range d.References {
		size += entryOverheadBytes + len(ref.Name) + len(ref.Subject)
	}
	return size
}

// cache contains responses by path. Each of its two maps is cleared when it is full. They are separate
// so that invalid ids cannot evict the schemas that a route needs during a registry outage.
type cache struct {
	mu          sync.Mutex
	documents   map[string]*document
	size        int
	errors      map[string]error
	errorExpiry time.Time // of all the errors
}

func (c *cache) get(path string, now time.Time) (cacheEntry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := cacheEntry{document: c.documents[path]}
	if a.document == nil && now.Before(c.errorExpiry) {
		a.err = c.errors[path]
	}
	return a, a != cacheEntry{}
}

func (c *cache) put(path string, a cacheEntry, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.err != nil {
		if len(c.errors) == maxCachedErrors || !now.Before(c.errorExpiry) {
			c.errors, c.errorExpiry = map[string]error{}, now.Add(errorTTL)
		}
		c.errors[path] = a.err
		return
	}
	size := len(path) + a.document.size()
	c.size += size
	if c.documents == nil || c.size > maxCacheBytes {
		c.documents, c.size = map[string]*document{}, size
	}
	c.documents[path] = a.document
}
