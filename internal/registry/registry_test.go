package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"uuid"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"loader/internal/devstack"
	"loader/internal/schemaid"
	"loader/internal/secret"
)

var firstID = schemaid.ID{Number: 1}

// startRegistry returns a registry that has the Avro schema "int" as id 1.
func startRegistry(t *testing.T, options ...srfake.Option) *devstack.Registry {
	r := devstack.StartRegistry(nil, options...)
	t.Cleanup(r.Close)
	r.SeedSchema("one", 1, 1, sr.Schema{Schema: `"int"`})
	return r
}

func newClient(t *testing.T, c Config) *Client {
	t.Helper()
	client, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func expectFirstSchema(t *testing.T, c *Client) {
	t.Helper()
	if s, err := c.Schema(t.Context(), firstID); err != nil || s.Type != schemaid.Avro || s.Text != `"int"` {
		t.Fatalf("got %+v, %v", s, err)
	}
}

// expectError requires an error of exactly one of the two kinds.
func expectError(t *testing.T, c *Client, id schemaid.ID, kind error, text string) error {
	t.Helper()
	_, err := c.Schema(t.Context(), id)
	if !errors.Is(err, kind) || errors.Is(err, ErrUnavailable) == errors.Is(err, schemaid.ErrUnknown) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, expected %q and %q", err, kind, text)
	}
	return err
}

func TestReferencesAreUniqueAndInDependencyOrder(t *testing.T) {
	r := startRegistry(t)
	seed := func(id int, name string, dependencies ...string) {
		s := sr.Schema{Schema: "// " + name, Type: sr.TypeProtobuf}
		for _, dependency := range dependencies {
			s.References = append(s.References, sr.SchemaReference{Name: dependency, Subject: "shop/v1 " + dependency, Version: 1})
		}
		r.SeedSchema("shop/v1 "+name, 1, id, s)
	}
	seed(2, "base")
	seed(3, "left", "base")
	seed(4, "right", "base")
	seed(5, "top", "left", "right")
	top, _ := r.GetSchema("shop/v1 top", 1)
	expected := &schemaid.Schema{Type: schemaid.Protobuf, Text: "// top", References: []schemaid.Reference{
		{Name: "base", Text: "// base"}, {Name: "left", Text: "// left"}, {Name: "right", Text: "// right"},
	}}
	c := newClient(t, Config{URL: r.URL() + "/"})
	for _, id := range []schemaid.ID{{Number: 5}, {GUID: uuid.MustParse(top.GUID)}} {
		if got, err := c.Schema(t.Context(), id); err != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: got %+v, %v", id, got, err)
		}
	}
	if requests := r.RequestPaths(); len(requests) != 5 {
		t.Errorf("requests: %q", requests)
	}
}

func TestReferencesAreBounded(t *testing.T) {
	newDocument := func(subjects ...string) (d document) {
		for _, s := range subjects {
			d.References = append(d.References, sr.SchemaReference{Name: s, Subject: s, Version: 1})
		}
		return d
	}
	for expected, answer := range map[string]func(subject string) document{
		"cycle":          func(string) document { return newDocument("a") },
		"deeper than 64": func(s string) document { return newDocument(s + "a") },
		"more than 1000": func(s string) document {
			if len(s) > 12 {
				return newDocument()
			}
			return newDocument(s+"a", s+"b")
		},
		"larger than 4 MiB": func(s string) document {
			d := newDocument(s + "a")
			d.Text = strings.Repeat("a", 1<<20)
			return d
		},
	} {
		r := startRegistry(t)
		r.SetHandler(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			d := answer(strings.Split(request.URL.Path, "/")[2])
			d.Text += " "
			_ = json.NewEncoder(w).Encode(d) // The client's result shows a failure.
		}))
		_ = expectError(t, newClient(t, Config{URL: r.URL()}), firstID, schemaid.ErrUnknown, expected)
	}
}

func TestErrorNamesMissingReference(t *testing.T) {
	r := startRegistry(t)
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		root := request.URL.Path == "/schemas/ids/1"
		if root {
			fmt.Fprint(w, `{"schema": "\"a.B\"", "references": [{"name": "a.B", "subject": "gone", "version": 3}]}`)
		} else if request.URL.Query().Get("deleted") != "true" {
			t.Error("a soft-deleted reference would not be found")
		}
		return root
	})
	_ = expectError(t, newClient(t, Config{URL: r.URL()}), firstID, schemaid.ErrUnknown, `version 3 of subject "gone"`)
}

func TestConcurrentLookupsShareOneCachedRequest(t *testing.T) {
	r := startRegistry(t)
	c := newClient(t, Config{URL: r.URL()})
	var workers sync.WaitGroup
	for range 32 {
		workers.Go(func() {
			if _, err := c.Schema(t.Context(), firstID); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	r.Close()
	expectFirstSchema(t, c)
	if len(r.RequestPaths()) != 1 {
		t.Errorf("requests: %q", r.RequestPaths())
	}
}

func TestOnlyNotFoundResponseMeansUnknownSchema(t *testing.T) {
	r := startRegistry(t)
	c := newClient(t, Config{URL: r.URL()})
	for _, answer := range []struct {
		status         int
		body, expected string
	}{
		{500, `{"error_code": 50001}`, "500"}, {503, `{"error_code": 40403}`, "503"}, {429, "", "429"},
		{401, `{"error_code": 40101, "message": "s3cret"}`, "--schema-registry-user"}, {403, "s3cret", "403"},
		{404, "<html>", "check --schema-registry"}, {404, `{"error_code": 404}`, "check --schema-registry"},
		{200, "<html>", "unable to decode"}, {200, "{}", "contains no schema"}, {200, strings.Repeat(" ", 2*maxSchemaBytes+1), "larger than"},
	} {
		r.FailRequests(answer.status, answer.body)
		if err := expectError(t, c, firstID, ErrUnavailable, answer.expected); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%v repeats the body", err)
		}
	}
	r.SetHandler(nil)
	expectFirstSchema(t, c)
	for _, id := range []schemaid.ID{{Number: 2}, {GUID: [16]byte{1}}, {Number: math.MaxUint32}} {
		_ = expectError(t, c, id, schemaid.ErrUnknown, "")
	}
	_ = expectError(t, newClient(t, Config{URL: r.URL() + "/wrong"}), firstID, ErrUnavailable, "404")
	r.Close()
	_ = expectError(t, c, schemaid.ID{Number: 3}, ErrUnavailable, "refused")
}

func TestCacheIsBoundedAndExpiresErrors(t *testing.T) {
	var c cache
	now, schema := time.Now(), cacheEntry{document: &document{Text: "text"}}
	c.put("schema", schema, now)
	for i := range 10 * maxCachedErrors {
		c.put(fmt.Sprint(i), cacheEntry{err: schemaid.ErrUnknown}, now)
	}
	last := fmt.Sprint(10*maxCachedErrors - 1)
	_, isCachedBeforeTTL := c.get(last, now.Add(errorTTL/2))
	_, isCachedAfterTTL := c.get(last, now.Add(errorTTL))
	cached, _ := c.get("schema", now.Add(time.Hour))
	if cached != schema || !isCachedBeforeTTL || isCachedAfterTTL || len(c.errors) > maxCachedErrors {
		t.Errorf("schema %v; error cached before its TTL %t, after %t; %d errors",
			cached, isCachedBeforeTTL, isCachedAfterTTL, len(c.errors))
	}
	large := cacheEntry{document: &document{Text: strings.Repeat("a", maxCacheBytes/10)}}
	for i := range 100 {
		c.put(fmt.Sprint(i), large, now)
		if len(c.documents) > 10 {
			t.Fatalf("%d large schemas", len(c.documents))
		}
	}
}

func TestCredentialsInEveryForm(t *testing.T) {
	const basic = "Basic a2V5OmEvYitjLGRAZQ==" // key:a/b+c,d@e
	stopped := startRegistry(t)
	stopped.Close()
	withCredentials := func(login, url string) string { return strings.Replace(url, "//", "//"+login+"@", 1) }
	r := startRegistry(t, srfake.WithAuth(basic))
	for _, c := range []Config{
		{URL: withCredentials("key:a%2Fb+c,d%40e", r.URL())},
		{URL: withCredentials("key:a/b+c,d@e", r.URL())},
		{URL: withCredentials("key:a/b+c,d@e", stopped.URL()) + ", " + r.URL()},
		{URL: withCredentials("key:old", r.URL()), Password: secret.Source{Text: "a/b+c,d@e"}},
		{URL: r.URL(), User: "key", Password: secret.Source{Text: "a/b+c,d@e"}},
	} {
		expectFirstSchema(t, newClient(t, c))
	}
	for _, url := range []string{r.URL(), stopped.URL()} {
		err := expectError(t, newClient(t, Config{URL: withCredentials("key:12/s3cret", url)}), firstID, ErrUnavailable, url)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%v contains the password", err)
		}
	}
}

func TestRotatedTokenIsReloaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("old\n")
	c := newClient(t, Config{URL: startRegistry(t, srfake.WithAuth("Bearer new")).URL(), Token: secret.Source{File: path}})
	_ = expectError(t, c, firstID, ErrUnavailable, "403")
	write("new\r\n")
	expectFirstSchema(t, c)
}

func TestRedirectOmitsCredentials(t *testing.T) {
	redirecting, target := startRegistry(t), startRegistry(t)
	redirecting.SetHandler(http.RedirectHandler(target.URL()+"/schemas/ids/1", http.StatusTemporaryRedirect))
	target.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if text := fmt.Sprint(request.Header); request.Header.Get("Authorization") != "" || strings.Contains(text, "s3cret") {
			t.Errorf("the other server got %s", text)
		}
		return false
	})
	expectFirstSchema(t, newClient(t, Config{URL: strings.Replace(redirecting.URL(), "//", "//key:s3cret@", 1)}))
	expectFirstSchema(t, newClient(t, Config{URL: redirecting.URL(), Token: secret.Source{Text: "s3cret"}}))
	if len(target.RequestPaths()) != 2 {
		t.Errorf("the other server received %q", target.RequestPaths())
	}
}

func TestCanceledLookupLeavesTheSharedRequestRunning(t *testing.T) {
	r := startRegistry(t)
	received, release := make(chan struct{}, 2), make(chan struct{})
	r.Intercept(func(http.ResponseWriter, *http.Request) bool {
		received <- struct{}{}
		<-release
		return false
	})
	c := newClient(t, Config{URL: r.URL()})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-received
		cancel()
	}()
	_, err := c.Schema(ctx, firstID)
	close(release)
	if !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v, expected only context.Canceled", err)
	}
	expectFirstSchema(t, c)
	if requests := r.RequestPaths(); len(requests) != 1 {
		t.Errorf("requests: %q", requests)
	}
}
