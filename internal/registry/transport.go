package registry

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"loader/internal/secret"
)

// Config describes how to connect to a registry.
type Config struct {
	// URL is http[s]://[user:password@]host[:port][/path], or several such, separated by commas.
	URL string
	// User and Password override those in the URL.
	User            string
	Password, Token secret.Source
	TLS             secret.TLS
}

// transport sends credentials only to the configured servers, and not to the target of a redirect.
type transport struct {
	urls                                 []string // without credentials, since errors quote them
	credentialsByOrigin                  map[origin]credentials
	token                                secret.Source
	tls                                  secret.TLS
	registryTransport, redirectTransport http.RoundTripper
}

type origin struct{ scheme, host string }

type credentials struct {
	user     string
	password secret.Source
}

func newTransport(c Config) (*transport, error) {
	t := &transport{
		credentialsByOrigin: map[origin]credentials{}, token: c.Token, tls: c.TLS,
		registryTransport: newHTTPTransport(c.TLS), redirectTransport: newHTTPTransport(secret.TLS{CA: c.TLS.CA, Flag: c.TLS.Flag}),
	}
	var first credentials
	// A password may contain a comma, so only a comma before a scheme separates URLs.
	separator := regexp.MustCompile(`(?i)\s*,\s*(https?://)`)
	for i, text := range strings.Split(separator.ReplaceAllString(c.URL, "\n$1"), "\n") {
		u, login, err := parseURL(text)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			first = login
		}
		login = cmp.Or(login, first)
		login.user = cmp.Or(c.User, login.user)
		if c.Password.IsSet() {
			login.password = c.Password
		}
		if err := c.validate(u, login); err != nil {
			return nil, err
		}
		t.urls, t.credentialsByOrigin[origin{u.Scheme, u.Host}] = append(t.urls, u.String()), login
	}
	return t, nil
}

// parseURL never quotes the text. It removes the credentials first, since a password with an
// unescaped slash would otherwise be parsed as a path.
func parseURL(text string) (*url.URL, credentials, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	userInfo, address, hasUserInfo := strings.CutLast(rest, "@")
	if !hasUserInfo {
		userInfo, address = "", rest
	}
	u, err := url.Parse(scheme + "://" + address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, ",?#") {
		return nil, credentials{}, errors.New("--schema-registry takes http[s]://[user:password@]host[:port][/path], " +
			"or several such separated by commas")
	}
	user, password, _ := strings.Cut(userInfo, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return nil, credentials{}, errors.New("--schema-registry: write a % in the credentials as %25, or use --schema-registry-password")
	}
	return u, credentials{user, secret.Source{Text: password}}, nil
}

func (c Config) validate(u *url.URL, login credentials) error {
	switch {
	case c.Token.IsSet() && login != credentials{}:
		return errors.New("give the registry a user and a password, or --schema-registry-token, not both")
	case login.user == "" && login.password.IsSet():
		return errors.New("the registry's password needs --schema-registry-user")
	case strings.Contains(login.user, ":"):
		return errors.New("--schema-registry-user cannot contain a colon; give what follows it as --schema-registry-password")
	case c.TLS.IsSet() && u.Scheme != "https":
		return errors.New("the registry's TLS settings need an https:// URL in --schema-registry")
	}
	_, err := c.TLS.Config()
	return err
}

// newHTTPTransport sets timeouts that leave time to try the next server if one is unreachable.
func newHTTPTransport(files secret.TLS) http.RoundTripper {
	const dialTimeout = lookupTimeout / 3
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			return files.Dial(ctx, address)
		},
		ResponseHeaderTimeout: lookupTimeout / 2,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   16,
	}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	roundTripper := t.redirectTransport
	if login, isRegistry := t.credentialsByOrigin[origin{request.URL.Scheme, request.URL.Host}]; isRegistry {
		roundTripper, request = t.registryTransport, request.Clone(request.Context())
		if err := t.authorize(request, login); err != nil {
			return nil, err
		}
	}
	response, err := roundTripper.RoundTrip(request)
	if err != nil {
		if !errors.As(err, new(secret.AccessError)) {
			err = cmp.Or(t.tls.ClassifyHandshakeError(err), err)
		}
		return nil, err
	}
	// Escapes can double the size of a schema's text.
	response.Body = http.MaxBytesReader(nil, response.Body, 2*maxSchemaBytes)
	return response, nil
}

func (t *transport) authorize(request *http.Request, login credentials) error {
	if login.user != "" {
		password, err := login.password.Read()
		request.SetBasicAuth(login.user, password)
		return err
	}
	token, err := t.token.Read()
	token = strings.TrimSpace(token)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+strings.TrimPrefix(token, "Bearer "))
	}
	return err
}
