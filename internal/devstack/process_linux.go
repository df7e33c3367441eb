package devstack

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

func childProcessAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// ReadUsage returns the resource usage of a running process.
func ReadUsage(pid int) (Usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Usage{}, err
	}
	// The command name may contain spaces, so fields are counted from its closing parenthesis.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const utime, stime, tick = 11, 12, 10 * time.Millisecond // USER_HZ is 100
	var user, system int64
	if _, err := fmt.Sscan(string(fields[utime])+" "+string(fields[stime]), &user, &system); err != nil {
		return Usage{}, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	rss, rssErr := parseMemoryField(status, "VmRSS:")
	peakRSS, peakErr := parseMemoryField(status, "VmHWM:")
	if err := errors.Join(rssErr, peakErr); err != nil {
		return Usage{}, fmt.Errorf("memory of process %d: %w", pid, err)
	}
	return Usage{CPU: time.Duration(user+system) * tick, RSS: rss, PeakRSS: peakRSS}, nil
}

// parseMemoryField returns a field of /proc/PID/status in bytes.
func parseMemoryField(status []byte, name string) (int64, error) {
	_, value, _ := bytes.Cut(status, []byte(name))
	var kibibytes int64
	_, err := fmt.Sscan(string(value), &kibibytes)
	return kibibytes << 10, err
}

// CountFileDescriptors returns the number of open file descriptors of a running process.
func CountFileDescriptors(pid int) (int, error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return len(entries), err
}
