package config

import (
	"errors"
	"net"
	"slices"
)

// Process is the settings that all routes have in common.
type Process struct {
	Kafka      Kafka
	ClickHouse ClickHouse
	Memory     Memory
	Log        Log
}

func newProcess() Process {
	return Process{Kafka: newKafka(), ClickHouse: newClickHouse(), Memory: newMemory(), Log: Log{Level: "info", Format: LogJSON}}
}

// Settings returns the settings of p's fields.
func (p *Process) Settings() []Setting {
	return slices.Concat(p.Kafka.Settings(), p.ClickHouse.Settings(), p.Memory.Settings(), p.Log.Settings())
}

// LogFormat is the encoding of log entries.
type LogFormat string

// The log formats.
const (
	LogJSON LogFormat = "json"
	LogText LogFormat = "text"
)

// Log is the settings of the logger.
type Log struct {
	// Level is the name of a zap level.
	Level  string
	Format LogFormat
}

// Settings returns the settings of l's fields.
func (l *Log) Settings() []Setting {
	return []Setting{
		{"log-level", NewChoice(&l.Level, "debug", "info", "warn", "error"), "minimum level to log"},
		{"log-format", NewChoice(&l.Format, LogJSON, LogText), "encoding of log entries; text is the default on a terminal"},
	}
}

// Run is the settings that only `loader run` uses.
type Run struct {
	// ListenAddress is the HOST:PORT of the HTTP server, or empty for no server.
	ListenAddress      string
	EnablePprof        bool
	RetryStartupErrors bool
	KeepAliveOnFailure bool
}

// Settings returns the settings of r's fields.
func (r *Run) Settings() []Setting {
	return []Setting{
		{"listen", NewString(&r.ListenAddress), "`HOST:PORT` on which to serve /metrics, /healthz, /readyz and /status"},
		{"pprof", NewBool(&r.EnablePprof), "also serve /debug/pprof/ on --listen"},
		{"wait-for-servers", NewBool(&r.RetryStartupErrors),
			"at startup, retry instead of exiting if the topic or table is missing or the credentials are rejected"},
		{"stay-up", NewBool(&r.KeepAliveOnFailure),
			"when all routes have stopped, keep running and report the cause in /status and metrics instead of exiting"},
	}
}

// Validate checks the settings against each other.
func (r *Run) Validate() error {
	if r.ListenAddress == "" {
		if r.EnablePprof {
			return errors.New("--pprof needs --listen")
		}
		return nil
	}
	if _, _, err := net.SplitHostPort(r.ListenAddress); err != nil {
		return errors.New("--listen takes HOST:PORT, such as :9090 or 127.0.0.1:9090")
	}
	return nil
}
