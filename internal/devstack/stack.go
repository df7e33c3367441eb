// Package devstack runs real ClickHouse and Kafka servers on loopback, without
// Docker, for the demo, the tests and the benchmarks. It is not linked into the loader.
package devstack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The environment variables that point tests at running servers.
const (
	EnvClickHouse = "LOADER_TEST_CLICKHOUSE" // clickhouse://host:port/database
	EnvBrokers    = "LOADER_TEST_BROKERS"    // host:port[,host:port...]
	EnvKafka      = "LOADER_TEST_KAFKA"      // a KafkaKind
)

// Stack is a ClickHouse server and a Kafka broker.
type Stack struct {
	ClickHouse *ClickHouse
	Kafka      *Kafka
	kind       KafkaKind
}

// Start starts both servers. binary is the path of cmd/devstack.
func Start(ctx context.Context, binary string, kind KafkaKind) (*Stack, error) {
	s := &Stack{kind: kind}
	var group errgroup.Group
	group.Go(func() (err error) {
		s.ClickHouse, err = StartClickHouse(ctx, binary, ClickHouseOptions{})
		return err
	})
	group.Go(func() (err error) {
		s.Kafka, err = StartKafka(ctx, binary, KafkaOptions{Kind: kind})
		return err
	})
	if err := group.Wait(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Environ returns the variables that point tests at this stack, as NAME=value.
func (s *Stack) Environ() []string {
	return []string{
		EnvClickHouse + "=" + s.ClickHouse.Client().URL(),
		EnvBrokers + "=" + s.Kafka.Addr(),
		EnvKafka + "=" + string(s.kind),
	}
}

// Close kills the servers and removes their data.
func (s *Stack) Close() {
	if s.ClickHouse != nil {
		s.ClickHouse.Close()
	}
	if s.Kafka != nil {
		s.Kafka.Close()
	}
}

// BuildCommand compiles the module's command cmd/<name> into dir and returns its path.
// The working directory must be inside the module.
func BuildCommand(ctx context.Context, dir, name string, flags ...string) (string, error) {
	path := filepath.Join(dir, name)
	args := append(append([]string{"build", "-buildvcs=false", "-o", path}, flags...), "loader/cmd/"+name)
	if _, err := runTool(ctx, "", "go", args...); err != nil {
		return "", fmt.Errorf("build cmd/%s: %w", name, err)
	}
	return path, nil
}

// CleanEnviron returns the environment without the loader's variables, so that
// a developer's own settings do not reach a loader under test.
func CleanEnviron() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LOADER_") })
}
