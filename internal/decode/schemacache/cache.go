// Package schemacache fetches and compiles the schemas of one route's records, once for all of the
// route's decoders.
package schemacache

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/singleflight"

	"loader/internal/schemaid"
)

// A Cache retains schemas up to maxCacheBytes of text, and counts each as at least minEntryBytes.
const maxCacheBytes, minEntryBytes = 8 << 20, 2 << 10

// Config describes where a route's schemas come from.
type Config struct {
	Format   schemaid.Format
	Registry schemaid.Registry // may be nil
	// File is the schema of records that have no schema id, or nil.
	File []byte
	// Message names the Protobuf message in File.
	Message string
	// CollectDefaults fills Schema.Defaults.
	CollectDefaults bool
}

// Cache contains compiled schemas, but no lookup errors. It is safe for concurrent use.
type Cache struct {
	registry schemaid.Registry
	compiler compiler
	file     *Schema
	loads    singleflight.Group

	mu        sync.RWMutex
	schemas   map[cacheKey]*Schema
	sizeBytes int
}

// cacheKey is a registry's id, or the text of a schema that is inside a record.
type cacheKey struct {
	id          schemaid.ID
	isRecordKey bool
	text        string
}

// New compiles config.File. It does not use the registry.
func New(config Config) (*Cache, error) {
	c := &Cache{
		registry: config.Registry,
		compiler: compiler{format: config.Format, collectDefaults: config.CollectDefaults},
		schemas:  map[cacheKey]*Schema{},
	}
	if config.File == nil {
		return c, nil
	}
	file, err := c.compiler.compileFile(config.File, config.Message)
	if err != nil {
		return nil, fmt.Errorf("--schema: %w", err)
	}
	c.file = file
	return c, nil
}

func (c *Cache) find(id schemaid.ID, isRecordKey bool, text []byte) *Schema {
	c.mu.RLock()
	defer c.mu.RUnlock()
	// The conversion does not allocate, because it is inside the index expression.
	return c.schemas[cacheKey{id, isRecordKey, string(text)}]
}

func (c *Cache) insert(key cacheKey, s *Schema) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sizeBytes += max(s.sizeBytes, minEntryBytes)
	for evictedKey, evicted := range c.schemas { // in random order
		if c.sizeBytes <= maxCacheBytes {
			break
		}
		c.sizeBytes -= max(evicted.sizeBytes, minEntryBytes)
		delete(c.schemas, evictedKey)
	}
	c.schemas[key] = s
}

// errLoadCanceled tells the callers that share a load that the caller that started it was canceled.
var errLoadCanceled = errors.New("the schema lookup was canceled")

// loadRegistered returns the schema with the id. Concurrent callers share one lookup, which runs with
// the context of the first. If that context ends, one of the others starts a new lookup.
func (c *Cache) loadRegistered(ctx context.Context, id schemaid.ID, isRecordKey bool) (*Schema, error) {
	if s := c.find(id, isRecordKey, nil); s != nil {
		return s, nil
	}
	for ctx.Err() == nil {
		results := c.loads.DoChan(fmt.Sprint(id, isRecordKey), func() (any, error) { return c.fetchAndCompile(ctx, id, isRecordKey) })
		select {
		case <-ctx.Done():
		case result := <-results:
			if !errors.Is(result.Err, errLoadCanceled) {
				return result.Val.(*Schema), result.Err
			}
		}
	}
	return nil, ctx.Err()
}

func (c *Cache) fetchAndCompile(ctx context.Context, id schemaid.ID, isRecordKey bool) (*Schema, error) {
	if s := c.find(id, isRecordKey, nil); s != nil {
		return s, nil // Another load has just ended.
	}
	registered, err := c.registry.Schema(ctx, id)
	if err != nil && ctx.Err() != nil {
		return nil, errLoadCanceled
	}
	if err != nil {
		return nil, err
	}
	var s *Schema
	if isRecordKey {
		s = compileKeySchema(registered)
	} else {
		s = c.compiler.compileValueSchema(id, registered)
	}
	c.insert(cacheKey{id: id, isRecordKey: isRecordKey}, s)
	return s, nil
}

// loadInline returns the Kafka Connect schema with the given text, which it does not retain.
func (c *Cache) loadInline(text []byte) *Schema {
	if len(text) > maxSchemaBytes {
		return newInvalidInlineSchema(errTooLarge)
	}
	if s := c.find(schemaid.ID{}, false, text); s != nil {
		return s
	}
	key := cacheKey{text: string(text)}
	result, _, _ := c.loads.Do(key.text, func() (any, error) {
		s := c.find(schemaid.ID{}, false, text)
		if s == nil {
			s = c.compiler.compileInline(text)
			c.insert(key, s)
		}
		return s, nil
	})
	return result.(*Schema)
}
