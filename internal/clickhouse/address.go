package clickhouse

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"loader/internal/chsql"
	"loader/internal/secret"
)

// Address has the connection settings for ClickHouse. With TLS, each of Hosts is verified against its own name.
type Address struct {
	Hosts          []string
	Database, User string
	credentials    Credentials
	secure         bool
	compression    string            // empty selects by host
	aliases        map[string]string // keyed by the lowercase address in system.clusters
}

// Credentials are the secrets that are configured outside the URL. Password overrides the URL's
// password, and any TLS setting enables TLS.
type Credentials struct {
	Password secret.Source
	TLS      secret.TLS
}

const plaintextPort, tlsPort = "9000", "9440"

var (
	errURLFormat = errors.New("expected clickhouse://[user[:password]@]host:port[,host:port...]/database, " +
		"with the native port (9000, or 9440 with ?secure=true)")
	errURLOptions = errors.New("the URL's only options are secure=true|false and compress=lz4|zstd|none, each once, after a ? and joined by &")
)

// Address parses a URL. No error quotes the URL, because any part of a malformed one may be the password.
func (c Credentials) Address(text string) (Address, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	if !strings.EqualFold(scheme, "clickhouse") {
		return Address{}, errURLFormat
	}
	// net/url cannot parse a host list, so a placeholder replaces the list.
	userInfo := rest[:strings.LastIndexByte(rest, '@')+1]
	rest = rest[len(userInfo):]
	hostList := rest[:strings.IndexAny(rest+"/", "/?")]
	u, err := url.Parse("clickhouse://" + userInfo + "host" + rest[len(hostList):])
	if err != nil || u.Host != "host" || strings.ContainsAny(userInfo, "/?#") {
		return Address{}, fmt.Errorf("%w; percent-encode special characters in the password", errURLFormat)
	}
	if !c.Password.IsSet() {
		c.Password.Text, _ = u.User.Password()
	}
	a := Address{
		Database:    cmp.Or(strings.Trim(u.Path, "/"), "default"),
		User:        cmp.Or(u.User.Username(), "default"),
		credentials: c,
		secure:      c.TLS.IsSet(),
	}
	if err := a.parseOptions(u); err != nil {
		return Address{}, err
	}
	if c.TLS.IsSet() && !a.secure {
		return Address{}, errors.New("secure=false contradicts --clickhouse-ca, --clickhouse-cert, --clickhouse-key " +
			"and --clickhouse-skip-host-check")
	}
	for item := range strings.SplitSeq(hostList, ",") {
		host, err := parseHostPort(item, a.secure)
		if err != nil {
			return Address{}, errURLFormat
		}
		a.Hosts = append(a.Hosts, host)
	}
	return a, nil
}

// parseOptions rejects whatever it does not recognize, because an ignored option could be the one that enables TLS.
func (a *Address) parseOptions(u *url.URL) error {
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath(), "=") {
		return errURLOptions
	}
	for key, values := range options {
		value := strings.ToLower(values[0])
		switch {
		case key == "secure":
			a.secure, err = strconv.ParseBool(value)
		case key == "compress" && (value == "lz4" || value == "zstd" || value == "none"):
			a.compression = value
		default:
			return errURLOptions
		}
		if err != nil || len(values) > 1 {
			return errURLOptions
		}
	}
	return nil
}

// parseHostPort parses host[:port] and returns host:port.
func parseHostPort(text string, secure bool) (string, error) {
	text = strings.TrimSpace(text)
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name, port = strings.Trim(text, "[]"), plaintextPort
		if secure {
			port = tlsPort
		}
	}
	_, ipErr := netip.ParseAddr(name)
	_, portErr := strconv.ParseUint(port, 10, 16)
	isValidName := ipErr == nil || name != "" && !strings.ContainsAny(name, ":; #/@")
	if portErr != nil || !isValidName {
		return "", errors.New("expected host:port, with no scheme or user")
	}
	return net.JoinHostPort(name, port), nil
}

// SetAliases maps addresses in system.clusters to the addresses that the client dials.
func (a *Address) SetAliases(aliases map[string]string) error {
	a.aliases = map[string]string{}
	for name, host := range aliases {
		name, nameErr := parseHostPort(name, false)
		host, hostErr := parseHostPort(host, a.secure)
		if err := cmp.Or(nameErr, hostErr); err != nil {
			return err
		}
		a.aliases[strings.ToLower(name)] = host
	}
	return nil
}

// ResolveClusterAddress translates an address in the system.clusters table of Hosts[0] to the address to dial.
func (a Address) ResolveClusterAddress(name, port string) string {
	if alias := a.aliases[strings.ToLower(net.JoinHostPort(name, port))]; alias != "" {
		return alias
	}
	if isLoopback(name) {
		name, _, _ = net.SplitHostPort(a.Hosts[0])
	}
	// Servers often use plaintext among themselves, and accept only TLS from clients.
	if a.secure && port == plaintextPort {
		port = tlsPort
	}
	return net.JoinHostPort(name, port)
}

func isLoopback(name string) bool { return name == "localhost" || net.ParseIP(name).IsLoopback() }

// SplitName parses [database.]name. The default is the database of the address.
func (a Address) SplitName(text string) (database, name string) {
	if before, after, found := chsql.Cut(text, "."); found {
		return chsql.Unquote(before), chsql.Unquote(after)
	}
	return a.Database, chsql.Unquote(text)
}

// String omits the password.
func (a Address) String() string {
	return fmt.Sprintf("clickhouse://%s@%s/%s", a.User, strings.Join(a.Hosts, ","), a.Database)
}
