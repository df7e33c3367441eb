package testkit

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"loader/internal/devstack"
)

// Result is the output and exit code of a loader that has exited.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // -1 if a signal terminated the process
}

// Process is a running loader. It is killed when the test ends.
type Process struct {
	t              testing.TB
	name           string
	process        *devstack.Process
	stdout, stderr syncBuffer
}

// RunLoader runs the loader until it exits. See StartLoader.
func (e *Env) RunLoader(args ...string) Result {
	e.t.Helper()
	return e.start("", args).Wait()
}

// RunLoaderWithStdin runs the loader until it exits, with stdin as its standard input.
func (e *Env) RunLoaderWithStdin(stdin string, args ...string) Result {
	e.t.Helper()
	return e.start(stdin, args).Wait()
}

// MustRunLoader runs the loader until it exits, and fails the test unless it exits with 0.
func (e *Env) MustRunLoader(args ...string) Result {
	e.t.Helper()
	result := e.RunLoader(args...)
	if result.ExitCode != 0 {
		e.t.Fatalf("loader %s: exit code %d", strings.Join(args, " "), result.ExitCode)
	}
	return result
}

// RunLoaderJSON calls MustRunLoader with --output json, and decodes the standard output into a T.
func (e *Env) RunLoaderJSON[T any](args ...string) (output T) {
	e.t.Helper()
	result := e.MustRunLoader(slices.Concat(args, []string{"--output", "json"})...)
	Must(e.t, json.Unmarshal([]byte(result.Stdout), &output))
	return output
}

// StartLoader starts the loader with the Env's servers in LOADER_CLICKHOUSE and
// LOADER_BROKERS, which flags override. The loader's log is printed if the test
// fails, and a data race report in the log fails the test.
func (e *Env) StartLoader(args ...string) *Process {
	e.t.Helper()
	return e.start("", args)
}

func (e *Env) start(stdin string, args []string) *Process {
	e.t.Helper()
	binary, err := e.binary()
	e.requireNoError(err, "loader binary")
	p := &Process{t: e.t, name: "loader " + strings.Join(args, " ")}
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.Concat(devstack.CleanEnviron(), []string{
		"LOADER_CLICKHOUSE=" + e.URL,
		"LOADER_BROKERS=" + strings.Join(e.Brokers, ","),
		"GORACE=atexit_sleep_ms=0", // the default adds a second to every run
		"AWS_EC2_METADATA_DISABLED=true",
	}, e.Environ)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	p.process, err = devstack.StartProcess(cmd)
	e.requireNoError(err, p.name)
	e.t.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Log(), "WARNING: DATA RACE") {
			e.t.Errorf("%s has a data race", p.name)
		}
		if e.t.Failed() {
			e.t.Logf("%s (%s):\n%s%s", p.name, p.process.Wait(), truncateLog(p.stdout.String()), truncateLog(p.Log()))
		}
	})
	return p
}

// PID returns the process ID.
func (p *Process) PID() int { return p.process.PID() }

// IsRunning reports whether the loader has not exited yet.
func (p *Process) IsRunning() bool {
	select {
	case <-p.process.Done():
		return false
	default:
		return true
	}
}

// Signal sends a signal, and fails the test if the loader has already exited.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.process.Signal(sig); err != nil {
		p.t.Fatalf("signal %s: %v", p.name, err)
	}
}

// Kill sends SIGKILL and waits for the process to exit. It is safe on any goroutine.
func (p *Process) Kill() { p.process.Kill() }

// Stop sends SIGTERM and waits for the process to exit.
func (p *Process) Stop() Result {
	p.t.Helper()
	_ = p.process.Signal(syscall.SIGTERM) // if it has already exited, the result has its exit code
	return p.Wait()
}

// Wait waits for the loader to exit.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.process.Done():
	case <-time.After(Timeout):
		_ = p.process.Signal(syscall.SIGQUIT) // puts the goroutines' stacks in the log
		select {
		case <-p.process.Done():
		case <-time.After(5 * time.Second):
		}
		p.t.Fatalf("%s did not exit within %s", p.name, Timeout)
	}
	return Result{Stdout: p.stdout.String(), Stderr: p.Log(), ExitCode: p.process.Wait().ExitCode()}
}

// Log returns the standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// WaitForLog waits until the standard error contains text.
func (p *Process) WaitForLog(text string) {
	p.t.Helper()
	pollUntil(func() bool { return !p.IsRunning() || strings.Contains(p.Log(), text) })
	if !strings.Contains(p.Log(), text) {
		p.t.Fatalf("%s did not log %q", p.name, text)
	}
}

// WaitForEvent waits for a JSON log entry whose event field is name.
func (p *Process) WaitForEvent(name string) {
	p.t.Helper()
	p.WaitForLog(`"event":"` + name + `"`)
}

// WaitForSignalHandler waits for the first log line, which the loader writes after installing its signal handler.
func (p *Process) WaitForSignalHandler() {
	p.t.Helper()
	p.WaitForLog("\n")
}

// PeakRSS returns the loader's peak resident set size in bytes. The loader must still be running.
func (p *Process) PeakRSS() int64 {
	p.t.Helper()
	usage, err := devstack.ReadUsage(p.PID())
	if err != nil {
		p.t.Fatalf("%s: %v", p.name, err)
	}
	return usage.PeakRSS
}
