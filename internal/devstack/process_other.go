//go:build unix && !linux

package devstack

import (
	"errors"
	"fmt"
	"syscall"
)

// Only Linux has a parent-death signal: elsewhere, the children of a killed
// parent keep running.
func childProcessAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// ReadUsage is unsupported, because it requires the /proc file system of Linux.
func ReadUsage(pid int) (Usage, error) {
	return Usage{}, fmt.Errorf("usage of process %d: %w", pid, errors.ErrUnsupported)
}

// CountFileDescriptors is unsupported, because it requires the /proc file system of Linux.
func CountFileDescriptors(pid int) (int, error) {
	return 0, fmt.Errorf("file descriptors of process %d: %w", pid, errors.ErrUnsupported)
}
