package devstack

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"html"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/creack/pty"
)

// Database is created on every server. It is an ordinary Atomic database, which
// clickhouse-local's own "default" is not.
const Database = "loader"

// ClickHouseOptions configures a server. The zero value gives UTC and the user
// "default" with no password.
type ClickHouseOptions struct {
	TimeZone   string
	Users      map[string]string   // additional users: passwords by user name
	Grants     map[string][]string // GRANT statements without TO, by user name; other users have all privileges
	UserConfig map[string]string   // additional XML inside a user's element
	Config     string              // additional XML inside the configuration's root element
}

// ClickHouse is a server in a child process. Kill, Restart, the setters and
// Close must not be called concurrently.
type ClickHouse struct {
	binary, library, dir string
	tcpPort, httpPort    int
	timeZone             string
	users                map[string]string
	grants               map[string][]string
	userConfig           map[string]string
	profile              map[string]string
	process              *Process
}

// StartClickHouse starts a server with an empty data directory. binary is the
// path of cmd/devstack, whose "clickhouse" command hosts the engine.
func StartClickHouse(ctx context.Context, binary string, options ClickHouseOptions) (_ *ClickHouse, err error) {
	s := &ClickHouse{
		binary:     binary,
		timeZone:   cmp.Or(options.TimeZone, "UTC"),
		users:      map[string]string{"default": ""},
		grants:     options.Grants,
		userConfig: options.UserConfig,
	}
	maps.Copy(s.users, options.Users)
	if s.library, err = ensureClickHouseLibrary(ctx); err != nil {
		return nil, err
	}
	if s.tcpPort, err = FindFreePort(); err != nil {
		return nil, err
	}
	if s.httpPort, err = FindFreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "devstack-clickhouse-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	config := fmt.Sprintf(serverConfig, s.timeZone, s.resolvePath("users.xml"), options.Config)
	if err := os.WriteFile(s.resolvePath("config.xml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	if err := s.writeUsers(); err != nil {
		return nil, err
	}
	if err := s.Restart(ctx); err != nil {
		return nil, err
	}
	if err := s.Client().WithDatabase("system").Exec(ctx, "CREATE DATABASE "+Database+" ENGINE = Atomic"); err != nil {
		return nil, err
	}
	return s, nil
}

// serverConfig has no <logger> section, because any such section enables trace logging.
const serverConfig = `<clickhouse>
  <timezone>%s</timezone>
  <users_config>%s</users_config>
  <send_crash_reports><enabled>false</enabled></send_crash_reports>
  <query_log><database>system</database><table>query_log</table></query_log>
  %s
</clickhouse>
`

// serveQuery opens the ports and never completes, which keeps clickhouse-local running.
const serveQuery = `SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP;
SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null`

// Restart kills the server if it is running, and starts it on the same ports and data.
func (s *ClickHouse) Restart(ctx context.Context) error {
	s.Kill()
	// Unless it is interactive, with a terminal as its input, clickhouse-local
	// aborts when a client drops its connection or sends a wrong password.
	terminal, input, err := pty.Open()
	if err != nil {
		return fmt.Errorf("open a terminal for ClickHouse: %w", err)
	}
	defer input.Close()
	go func() {
		defer terminal.Close()
		_, _ = io.Copy(io.Discard, terminal) // returns when the server exits
	}()
	cmd := exec.Command(s.binary, "clickhouse", s.library, "--interactive",
		"--config-file", s.resolvePath("config.xml"), "--path", s.resolvePath("data"), "--listen_host", "127.0.0.1",
		"--tcp_port", strconv.Itoa(s.tcpPort), "--http_port", strconv.Itoa(s.httpPort), "--query", serveQuery)
	cmd.Dir, cmd.Stdin = s.dir, input
	// HOME isolates the server from the user's ClickHouse settings and history.
	// AWS_EC2_METADATA_DISABLED stops the AWS client from probing the cloud metadata address.
	cmd.Env = append(os.Environ(), "HOME="+s.dir, "TZ="+s.timeZone, "AWS_EC2_METADATA_DISABLED=true")
	s.process, err = startServer(ctx, cmd, s.resolvePath("server.log"), func(ctx context.Context) error {
		_, err := s.Client().WithDatabase("system").QueryInt(ctx, "SELECT 1")
		return err
	})
	if err != nil {
		return fmt.Errorf("start ClickHouse: %w", err)
	}
	return nil
}

// SetPassword adds a user or changes its password. It restarts the server,
// because clickhouse-local reads its users only once.
func (s *ClickHouse) SetPassword(ctx context.Context, user, password string) error {
	s.users[user] = password
	if err := s.writeUsers(); err != nil {
		return err
	}
	return s.Restart(ctx)
}

// SetProfile replaces the default settings of every user. It restarts the server.
func (s *ClickHouse) SetProfile(ctx context.Context, settings map[string]string) error {
	s.profile = settings
	if err := s.writeUsers(); err != nil {
		return err
	}
	return s.Restart(ctx)
}

func (s *ClickHouse) writeUsers() error {
	var b strings.Builder
	b.WriteString("<clickhouse><profiles><default>")
	for name, value := range s.profile {
		fmt.Fprintf(&b, "<%[1]s>%[2]s</%[1]s>", name, value)
	}
	b.WriteString("</default></profiles><quotas><default/></quotas><users>\n")
	for name, password := range s.users {
		fmt.Fprintf(&b, "<%[1]s><password_sha256_hex>%[2]x</password_sha256_hex><profile>default</profile>"+
			"<quota>default</quota><networks><ip>127.0.0.1</ip></networks>", name, sha256.Sum256([]byte(password)))
		if grants, limited := s.grants[name]; limited {
			b.WriteString("<grants>")
			for _, grant := range grants {
				fmt.Fprintf(&b, "<query>%s</query>", html.EscapeString(grant))
			}
			b.WriteString("</grants>")
		}
		fmt.Fprintf(&b, "%s</%s>\n", s.userConfig[name], name)
	}
	b.WriteString("</users></clickhouse>\n")
	return os.WriteFile(s.resolvePath("users.xml"), []byte(b.String()), 0o600)
}

// Client returns a client for Database, as the user "default".
func (s *ClickHouse) Client() Client {
	c := Client{url: url.URL{Scheme: "clickhouse", Host: s.Addr()}}.WithDatabase(Database)
	if password := s.users["default"]; password != "" {
		return c.WithUser("default", password)
	}
	return c
}

// Addr returns the host and port of the native protocol.
func (s *ClickHouse) Addr() string { return loopbackAddress(s.tcpPort) }

// HTTPAddr returns the host and port of the HTTP interface.
func (s *ClickHouse) HTTPAddr() string { return loopbackAddress(s.httpPort) }

// PID returns the server's process ID, which Restart changes.
func (s *ClickHouse) PID() int { return s.process.PID() }

// ReadLogTail returns the end of the server's output.
func (s *ClickHouse) ReadLogTail() string { return readLogTail(s.resolvePath("server.log")) }

// Kill terminates the server with SIGKILL and keeps its data.
func (s *ClickHouse) Kill() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Close kills the server and removes its data.
func (s *ClickHouse) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

func (s *ClickHouse) resolvePath(name string) string { return filepath.Join(s.dir, name) }
