package testkit

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"
)

// serverClockCall is how the loader reads the server's clock.
const serverClockCall = "now64(3)"

// ServerClock shifts the ClickHouse clock that loaders observe through a proxy. The proxy replaces
// each call of now64 with a call of a function that adds an offset.
type ServerClock struct {
	env      *Env
	function string
}

// NewServerClock returns a clock with no offset.
func (e *Env) NewServerClock() *ServerClock {
	e.t.Helper()
	// The name has the length of now64, since the protocol prefixes a query with its length.
	c := &ServerClock{env: e, function: "c" + strings.ToLower(rand.Text()[:4])}
	c.SetOffset(0)
	if e.Server == nil {
		e.t.Cleanup(func() { e.Exec("DROP FUNCTION " + c.function) })
	}
	return c
}

// Attach applies the clock to the proxy's connections.
func (c *ServerClock) Attach(p *Proxy) { p.clockCall.Store(new([]byte(c.function + "(3)"))) }

// SetOffset steps the clock to the real time plus offset.
func (c *ServerClock) SetOffset(offset time.Duration) {
	c.env.t.Helper()
	const format = "CREATE OR REPLACE FUNCTION %s AS (scale) -> now64(3) + toIntervalSecond(%d)"
	c.env.Exec(fmt.Sprintf(format, c.function, int64(offset.Seconds())))
}
