package auth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"loader/internal/secret"
)

const (
	tokenRequestTimeout = 5 * time.Second
	// minTokenRefreshInterval keeps each failing connection from requesting a token, since providers
	// limit or bill such requests.
	minTokenRefreshInterval = 2 * time.Second
)

// standardErrorCodes is the OAuth error codes that are safe to quote.
var standardErrorCodes = []string{
	"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope", "access_denied",
}

// Bearer authenticates with OAUTHBEARER and a token that another program obtains.
func Bearer(token secret.Source, extensions map[string]string) *SASLConfig {
	mechanism := oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		text, err := token.Read()
		return oauth.Auth{Token: strings.TrimPrefix(strings.TrimSpace(text), "Bearer "), Extensions: extensions}, err
	})
	return &SASLConfig{Mechanism: mechanism, FailureHint: "that the token is current and meant for this cluster, and --kafka-oauth-extensions"}
}

// OAuthClient obtains tokens with OAuth's client credentials grant.
type OAuthClient struct {
	URL, ID  string
	Secret   secret.Source
	Scopes   []string
	Audience string
	TLS      secret.TLS
}

// NewSASLConfig authenticates with OAUTHBEARER and the client's tokens.
func (c OAuthClient) NewSASLConfig(extensions map[string]string) *SASLConfig {
	cache := &tokenCache{client: c}
	mechanism := oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := cache.getToken(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, err
	})
	return &SASLConfig{
		Mechanism: tokenMechanism{Mechanism: mechanism, cache: cache},
		FailureHint: "that the cluster trusts the tokens of --kafka-oauth-url, and --kafka-oauth-scope, --kafka-oauth-audience " +
			"and --kafka-oauth-extensions",
	}
}

// tokenCache shares one token among all connections, until it nears expiry or a broker rejects it.
type tokenCache struct {
	client OAuthClient

	mu                   sync.Mutex
	token                string
	err                  error
	fetchedAt, refreshAt time.Time
}

func (c *tokenCache) getToken(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.fetchedAt) > minTokenRefreshInterval && time.Now().After(c.refreshAt) {
		token, err := c.client.fetchToken(ctx)
		if ctx.Err() != nil { // One connection's cancellation must not be cached for the others.
			return "", ctx.Err()
		}
		c.token, c.err, c.fetchedAt = token.AccessToken, err, time.Now()
		// A broker ends the session when the token expires, so a new connection needs remaining lifetime.
		c.refreshAt = c.fetchedAt.Add(time.Until(token.Expiry) / 5 * 4)
	}
	return c.token, c.err
}

func (c *tokenCache) invalidateToken() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refreshAt = time.Time{}
}

// tokenMechanism invalidates the cached token when a broker rejects it.
type tokenMechanism struct {
	sasl.Mechanism
	cache *tokenCache
}

func (m tokenMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, initialResponse, err := m.Mechanism.Authenticate(ctx, host)
	return tokenSession{Session: session, cache: m.cache}, initialResponse, err
}

type tokenSession struct {
	sasl.Session
	cache *tokenCache
}

// Challenge receives a non-empty challenge only if the broker rejects the token.
func (s tokenSession) Challenge(challenge []byte) (bool, []byte, error) {
	if len(challenge) > 0 {
		s.cache.invalidateToken()
	}
	return s.Session.Challenge(challenge)
}

func (c OAuthClient) fetchToken(ctx context.Context) (oauth2.Token, error) {
	clientSecret, err := c.Secret.Read()
	if err != nil {
		return oauth2.Token{}, err
	}
	tlsConfig, err := c.TLS.Config()
	if err != nil {
		return oauth2.Token{}, err
	}
	config := clientcredentials.Config{TokenURL: c.URL, ClientID: c.ID, ClientSecret: clientSecret, Scopes: c.Scopes}
	if c.Audience != "" {
		config.EndpointParams = url.Values{"audience": {c.Audience}}
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: tlsConfig},
		// A redirect could send the secret to another host, or without TLS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), tokenRequestTimeout)
	defer cancel()
	token, err := config.Token(ctx)
	if err != nil {
		return oauth2.Token{}, c.redactTokenError(err)
	}
	return *token, nil
}

// redactTokenError quotes neither the URL nor the response, which may echo the request or contain a
// token. Unless the provider may be unavailable, the result is an authentication failure.
func (c OAuthClient) redactTokenError(err error) error {
	const prefix = "no token from --kafka-oauth-url: "
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status, code := retrieveErr.Response.StatusCode, ""
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			return secret.NewAccessError(prefix+"status %d", status)
		}
		if slices.Contains(standardErrorCodes, retrieveErr.ErrorCode) {
			code = ", " + retrieveErr.ErrorCode
		}
		return secret.WrapAccessError(kerr.SaslAuthenticationFailed,
			prefix+"status %d%s; check the URL, --kafka-oauth-client-id, its secret and --kafka-oauth-scope", status, code)
	}
	if handshakeErr := c.TLS.ClassifyHandshakeError(err); handshakeErr != nil {
		return secret.WrapAccessError(err, prefix+"%w", handshakeErr)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return secret.NewAccessError(prefix+"%w", urlErr.Err)
	}
	return secret.NewAccessError(prefix + "the response contains no token; check that the URL is the provider's token endpoint")
}
