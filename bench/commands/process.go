package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"loader/internal/devstack"
)

// expectedCounts maps fields of a command's JSON result to their expected values.
type expectedCounts map[string]int

// runCommand runs a loader command to completion, and checks its JSON result.
func runCommand(ctx context.Context, binary string, args []string, expected expectedCounts) (devstack.Measurement, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, append(args, "--output", "json")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = devstack.CleanEnviron(), &stdout, &stderr
	start := time.Now()
	process, err := devstack.StartProcess(cmd)
	if err != nil {
		return devstack.Measurement{}, err
	}
	peakRSS := pollPeakRSS(process)
	elapsed := time.Since(start)
	state := process.Wait()
	usage := devstack.Usage{CPU: state.UserTime() + state.SystemTime(), PeakRSS: peakRSS}
	measurement := devstack.Measurement{Elapsed: elapsed, Usage: usage}
	var result map[string]json.RawMessage
	if !state.Success() || json.Unmarshal(stdout.Bytes(), &result) != nil {
		return measurement, fmt.Errorf("%s, expected success and a JSON result\n%s%s", state, &stdout, &stderr)
	}
	for name, count := range expected {
		if string(result[name]) != strconv.Itoa(count) {
			return measurement, fmt.Errorf("expected %s to be %d in %s", name, count, &stdout)
		}
	}
	return measurement, nil
}

// pollPeakRSS blocks until the process exits. The peak RSS is readable only while the process runs.
func pollPeakRSS(process *devstack.Process) (peakRSS int64) {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-process.Done():
			return peakRSS
		case <-ticker.C:
			if usage, err := devstack.ReadUsage(process.PID()); err == nil {
				peakRSS = max(peakRSS, usage.PeakRSS)
			}
		}
	}
}
