// Package registry reads schemas from a registry that has Confluent's API.
package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"

	"loader/internal/schemaid"
)

// ErrUnavailable means that the registry did not say whether it has a schema, so the lookup must be retried.
var ErrUnavailable = errors.New("cannot use the schema registry")

const (
	// lookupTimeout covers a schema and its references. It is short, because the lookup blocks a decode
	// worker. Completed responses are cached, so a retry continues from them.
	lookupTimeout = 10 * time.Second

	// The limits of a schema with its transitive references.
	maxSchemaBytes    = 4 << 20
	maxReferences     = 1000
	maxReferenceDepth = 64
)

// Client looks up schemas. It is safe for concurrent use.
type Client struct {
	api      *sr.Client
	requests singleflight.Group
	cache    cache
}

// New validates the configuration. It does not connect.
func New(c Config) (*Client, error) {
	t, err := newTransport(c)
	if err != nil {
		return nil, err
	}
	api, err := sr.NewClient(sr.URLs(t.urls...), sr.HTTPClient(&http.Client{Transport: t}), sr.UserAgent("loader"))
	return &Client{api: api}, err
}

// document is the registry's response for one schema. sr.Schema would fail on a kind of rule that
// it does not know.
type document struct {
	Text       string               `json:"schema"`
	Type       string               `json:"schemaType"`
	References []sr.SchemaReference `json:"references"`
}

// Schema implements schemaid.Registry. It returns the context's error as soon as ctx ends. Any other
// error wraps either schemaid.ErrUnknown or ErrUnavailable.
func (c *Client) Schema(ctx context.Context, id schemaid.ID) (*schemaid.Schema, error) {
	path := "/schemas/ids/" + id.String()
	if id.IsGUID() {
		path = "/schemas/guids/" + id.String()
	} else if id.Number > math.MaxInt32 {
		// A registry's ids are signed, and its response to a larger one is that to a wrong URL.
		return nil, schemaid.ErrUnknown
	}
	deadline := time.Now().Add(lookupTimeout)
	root, err := c.getDocument(ctx, path, deadline)
	if err != nil {
		return nil, err
	}
	r := referenceResolver{client: c, deadline: deadline, isResolved: map[sr.SchemaReference]bool{}}
	if err := r.visit(ctx, root, 0); err != nil {
		return nil, err
	}
	format := schemaid.Avro // The registry omits its default.
	if root.Type != "" {
		format = schemaid.Format(strings.ToLower(root.Type))
	}
	return &schemaid.Schema{Type: format, Text: root.Text, References: r.references}, nil
}

// referenceResolver collects a schema's references, each after its own dependencies.
type referenceResolver struct {
	client   *Client
	deadline time.Time
	// isResolved is false for a reference whose dependencies are still being visited.
	isResolved map[sr.SchemaReference]bool
	references []schemaid.Reference
	sizeBytes  int
}

func (r *referenceResolver) visit(ctx context.Context, d *document, depth int) error {
	r.sizeBytes += d.size()
	if r.sizeBytes > maxSchemaBytes {
		return newTooLargeError()
	}
	if depth > maxReferenceDepth || len(r.isResolved) > maxReferences {
		const format = "the schema has more than %d references, or nests them deeper than %d"
		return invalidSchemaError(fmt.Sprintf(format, maxReferences, maxReferenceDepth))
	}
	for _, ref := range d.References {
		isResolved, isVisited := r.isResolved[ref]
		if isResolved {
			continue
		}
		if isVisited {
			return invalidSchemaError("the schema's references form a cycle")
		}
		r.isResolved[ref] = false
		dependency, err := r.getReference(ctx, ref)
		if err != nil {
			return err
		}
		if err := r.visit(ctx, dependency, depth+1); err != nil {
			return err
		}
		r.isResolved[ref] = true
		r.references = append(r.references, schemaid.Reference{Name: ref.Name, Text: dependency.Text})
	}
	return nil
}

func (r *referenceResolver) getReference(ctx context.Context, ref sr.SchemaReference) (*document, error) {
	path := fmt.Sprintf("/subjects/%s/versions/%d", url.PathEscape(ref.Subject), ref.Version)
	// A soft-deleted version remains valid for the schemas that refer to it.
	d, err := r.client.getDocument(sr.WithParams(ctx, sr.ShowDeleted), path, r.deadline)
	if err == schemaid.ErrUnknown { //nolint:errorlint // An error that wraps ErrUnknown has its own message.
		const format = "the schema refers to version %d of subject %q, which the registry lacks"
		return nil, invalidSchemaError(fmt.Sprintf(format, ref.Version, ref.Subject))
	}
	return d, err
}

// invalidSchemaError is a defect of a schema that a retry cannot fix. Its text is the reason with which
// the schema's records are dead-lettered.
type invalidSchemaError string

func (e invalidSchemaError) Error() string { return string(e) }
func (invalidSchemaError) Unwrap() error   { return schemaid.ErrUnknown }

func newTooLargeError() error {
	return invalidSchemaError(fmt.Sprintf("the schema, with its references, is larger than %d MiB", maxSchemaBytes>>20))
}

// getDocument returns the response for a path. Concurrent callers share one request, which only its
// deadline ends, so that one caller's cancellation does not fail the others.
func (c *Client) getDocument(ctx context.Context, path string, deadline time.Time) (*document, error) {
	results := c.requests.DoChan(path, func() (any, error) {
		if entry, found := c.cache.get(path, time.Now()); found {
			return entry.document, entry.err
		}
		requestCtx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
		defer cancel()
		d, err := c.fetchDocument(requestCtx, path)
		if !errors.Is(err, ErrUnavailable) {
			c.cache.put(path, cacheEntry{document: d, err: err}, time.Now())
		}
		return d, err
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-results:
		return result.Val.(*document), result.Err
	}
}

func (c *Client) fetchDocument(ctx context.Context, path string) (*document, error) {
	var d document
	err := c.api.Do(ctx, http.MethodGet, path, nil, &d)
	responseErr, isResponseErr := errors.AsType[*sr.ResponseError](err)
	switch {
	case isResponseErr && responseErr.StatusCode == http.StatusNotFound && responseErr.ErrorCode/100 == http.StatusNotFound:
		return nil, schemaid.ErrUnknown
	case isResponseErr: // The body is omitted: a proxy's page may repeat the request's credentials.
		return nil, fmt.Errorf("%w: %s answered %d %s%s", ErrUnavailable,
			responseErr.URL, responseErr.StatusCode, http.StatusText(responseErr.StatusCode), hintForStatus(responseErr.StatusCode))
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, fmt.Errorf("%w: the response to %s is larger than any schema may be (%d MiB)",
			ErrUnavailable, path, maxSchemaBytes>>20)
	case err != nil:
		if cause, ok := errors.AsType[*url.Error](err); ok {
			err = cause // names the URL once
		}
		return nil, fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
	case d.Text == "":
		return nil, fmt.Errorf("%w: the response to %s contains no schema; check --schema-registry", ErrUnavailable, path)
	case d.size() > maxSchemaBytes:
		return nil, newTooLargeError()
	}
	return &d, nil
}

func hintForStatus(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "; check --schema-registry-user and its password, or --schema-registry-token"
	case http.StatusNotFound:
		return ", and not as a registry does for an unknown schema; check --schema-registry"
	}
	return ""
}
