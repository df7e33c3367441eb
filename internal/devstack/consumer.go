package devstack

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"loader/internal/wait"
)

// commitPollInterval bounds the error of a measured duration. Each poll costs one small request.
const commitPollInterval = 10 * time.Millisecond

// CommitTarget is the offsets that a consumer group must commit to have consumed a topic.
type CommitTarget struct {
	admin        *kadm.Client
	group, topic string
	endOffsets   Offsets
}

// NewCommitTarget uses the current end offsets of topic as the target.
func NewCommitTarget(ctx context.Context, admin *kadm.Client, group, topic string) (CommitTarget, error) {
	endOffsets, err := FetchEndOffsets(ctx, admin, topic)
	return CommitTarget{admin: admin, group: group, topic: topic, endOffsets: endOffsets}, err
}

// Wait blocks until the group has committed the target offsets.
func (t CommitTarget) Wait(ctx context.Context) error {
	for {
		committed, err := FetchCommittedOffsets(ctx, t.admin, t.group, t.topic)
		if err == nil && committed.HasReached(t.endOffsets) {
			return nil
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		if wait.Sleep(ctx, commitPollInterval) != nil {
			return fmt.Errorf("group %s did not reach the end of topic %s: %w", t.group, t.topic, context.Cause(ctx))
		}
	}
}

// Measurement is the wall time and the resource usage of one run of a process.
type Measurement struct {
	Elapsed time.Duration
	Usage
}

// RunConsumer runs a consumer process until the group has committed the target offsets, and measures
// the process from its start to that commit.
func (t CommitTarget) RunConsumer(ctx context.Context, binary string, args ...string) (measurement Measurement, err error) {
	start := time.Now()
	err = Supervise(ctx, binary, args, func(ctx context.Context, pid int) (err error) {
		if err := t.Wait(ctx); err != nil {
			return err
		}
		measurement.Elapsed = time.Since(start)
		measurement.Usage, err = ReadUsage(pid)
		return err
	})
	return measurement, err
}

// Supervise runs a process for the duration of observe, and then stops the process with SIGTERM. The
// context of observe is canceled if the process exits early. Any error includes the process's output.
func Supervise(ctx context.Context, binary string, args []string, observe func(ctx context.Context, pid int) error) error {
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = CleanEnviron(), &output, &output
	process, err := StartProcess(cmd)
	if err != nil {
		return err
	}
	processCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(fmt.Errorf("the process exited with %s", process.Wait())) }()

	err = observe(processCtx, process.PID())
	if err == nil {
		err = terminateProcess(process)
	}
	if err != nil {
		process.Kill()
		return fmt.Errorf("%s: %w\n%s", binary, err, &output)
	}
	return nil
}

func terminateProcess(process *Process) error {
	if err := process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	if state := process.Wait(); !state.Success() {
		return fmt.Errorf("the process exited with %s after SIGTERM", state)
	}
	return nil
}
