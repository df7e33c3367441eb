package schemacache

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"loader/internal/schemaid"
	"loader/internal/wait"
)

const lookupLatency = time.Second

// slowRegistry returns one Avro schema for every id, after lookupLatency.
type slowRegistry struct {
	text         string
	requestCount atomic.Int32
}

func (r *slowRegistry) Schema(ctx context.Context, _ schemaid.ID) (*schemaid.Schema, error) {
	r.requestCount.Add(1)
	if err := wait.Sleep(ctx, lookupLatency); err != nil {
		return nil, err
	}
	return &schemaid.Schema{Type: schemaid.Avro, Text: r.text}, nil
}

func newTestCache(t *testing.T, schemaText string) (*Cache, *slowRegistry) {
	registry := &slowRegistry{text: schemaText}
	c, err := New(Config{Format: schemaid.Avro, Registry: registry})
	if err != nil {
		t.Fatal(err)
	}
	return c, registry
}

func TestCacheSizeIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := newTestCache(t, `"int"`+strings.Repeat(" ", maxCacheBytes/8))
		for number := range uint32(10) {
			s, err := c.NewResolver().ResolveValue(t.Context(), schemaid.ID{Number: number})
			if err != nil || s.Avro == nil {
				t.Fatalf("schema %d: %+v, %v", number, s, err)
			}
		}
		if len(c.schemas) != 7 {
			t.Errorf("%d schemas are cached, expected 7", len(c.schemas))
		}
	})
}

func TestCanceledCallerDoesNotAffectOthers(t *testing.T) {
	for canceledCaller, expectedRequests := range []int32{2, 1} {
		synctest.Test(t, func(t *testing.T) {
			c, registry := newTestCache(t, `"int"`)
			canceledCtx, cancel := context.WithCancel(t.Context())
			defer cancel()
			contexts := [2]context.Context{t.Context(), t.Context()}
			contexts[canceledCaller] = canceledCtx
			var results [2]chan error
			for i, ctx := range contexts {
				results[i] = make(chan error, 1)
				go func() {
					_, err := c.NewResolver().ResolveValue(ctx, schemaid.ID{Number: 1})
					results[i] <- err
				}()
				synctest.Wait()
			}
			start := time.Now()
			cancel()
			if err := <-results[canceledCaller]; !errors.Is(err, context.Canceled) || time.Since(start) > 0 {
				t.Errorf("canceled caller %d: %v after %v", canceledCaller, err, time.Since(start))
			}
			if err := <-results[1-canceledCaller]; err != nil {
				t.Errorf("other caller: %v", err)
			}
			_, err := c.NewResolver().ResolveValue(canceledCtx, schemaid.ID{Number: 1})
			if requests := registry.requestCount.Load(); err != nil || requests != expectedRequests {
				t.Errorf("cached lookup: %v after %d requests, expected %d", err, requests, expectedRequests)
			}
		})
	}
}

func TestKeyAndValueSchemasAreCachedSeparately(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, registry := newTestCache(t, `{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}`)
		for range 3 {
			r := c.NewResolver()
			key, keyErr := r.ResolveKey(t.Context(), schemaid.ID{Number: 1})
			value, valueErr := r.ResolveValue(t.Context(), schemaid.ID{Number: 1})
			if keyErr != nil || valueErr != nil || len(key.FieldNames) != 1 || value.Avro == nil {
				t.Fatalf("key %+v, %v; value %+v, %v", key, keyErr, value, valueErr)
			}
		}
		if requests := registry.requestCount.Load(); requests != 2 {
			t.Errorf("%d requests, expected 2", requests)
		}
	})
}
