package devstack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Process is a child process that does not outlive its parent.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{} // closed once cmd.ProcessState is set
}

// StartProcess starts cmd in a session of its own, so that a Ctrl-C reaches
// only the parent, which then cleans up in order.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = childProcessAttributes()
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal fires when the forking thread exits, so the
		// thread stays locked until the child exits.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the result is in cmd.ProcessState
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Done is closed when the process has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until the process has exited.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Kill sends SIGKILL and waits for the process to exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the process has already exited
	<-p.done
}

// startupTimeout is long because a JVM starts slowly on a loaded CI machine.
const startupTimeout = 2 * time.Minute

// startServer runs cmd with its output appended to logPath, and returns once
// checkReady succeeds.
func startServer(ctx context.Context, cmd *exec.Cmd, logPath string, checkReady func(context.Context) error) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p, err := StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	for {
		if err = checkReady(ctx); err == nil {
			return p, nil
		}
		select {
		case <-p.Done():
			return nil, fmt.Errorf("exited with %s:\n%s", p.Wait(), readLogTail(logPath))
		case <-ctx.Done():
			p.Kill()
			return nil, fmt.Errorf("not ready: %w\n%s", err, readLogTail(logPath))
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// readLogTail returns the end of a log file, for an error message.
func readLogTail(path string) string {
	const maxBytes = 4 << 10
	b, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(b[max(0, len(b)-maxBytes):])
}

// Usage is the resource usage of a process since its start.
type Usage struct {
	CPU time.Duration // user and system
	RSS int64         // in bytes
	// PeakRSS is in bytes. It is read while the process runs, because the value
	// that wait4 reports includes the memory of the parent that forked it.
	PeakRSS int64
}
