package testkit

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"loader/internal/devstack"
)

// shared is the package's only state outside an Env. Main sets it before any test runs.
var shared *resources

// resources contains the binaries and servers that the tests of one process share. Each is created on first use.
type resources struct {
	devstack, loader, plainLoader func() (string, error) // paths of binaries
	clickHouse                    func() (devstack.Client, error)
	brokers                       func() ([]string, error)

	// Each is written by one of the functions above, and read after the tests.
	server *devstack.ClickHouse
	broker *devstack.Kafka
}

// Main runs a package's tests and then stops the servers that they started:
//
//	func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "testkit-")
	if err != nil {
		fmt.Fprintln(os.Stderr, "testkit:", err)
		return 1
	}
	defer os.RemoveAll(dir)
	shared = newResources(context.Background(), dir)
	defer shared.close()
	return m.Run()
}

func newResources(ctx context.Context, dir string) *resources {
	r := &resources{}
	r.devstack = sync.OnceValues(func() (string, error) { return devstack.BuildCommand(ctx, dir, "devstack") })
	r.plainLoader = sync.OnceValues(func() (string, error) { return devstack.BuildCommand(ctx, dir, "loader", "-race=false") })
	r.loader = r.plainLoader
	if RaceEnabled() {
		r.loader = sync.OnceValues(func() (string, error) {
			return devstack.BuildCommand(ctx, filepath.Join(dir, "race"), "loader", "-race")
		})
	}
	r.clickHouse = sync.OnceValues(func() (devstack.Client, error) {
		if url := os.Getenv(devstack.EnvClickHouse); url != "" {
			return devstack.NewClient(url)
		}
		var err error
		if r.server, err = r.startClickHouse(ctx, devstack.ClickHouseOptions{}); err != nil {
			return devstack.Client{}, err
		}
		return r.server.Client(), nil
	})
	r.brokers = sync.OnceValues(func() ([]string, error) {
		if list := os.Getenv(devstack.EnvBrokers); list != "" {
			return strings.Split(list, ","), nil
		}
		var err error
		if r.broker, err = r.startKafka(ctx, devstack.KafkaOptions{Kind: KafkaKind()}); err != nil {
			return nil, err
		}
		return []string{r.broker.Addr()}, nil
	})
	return r
}

func (r *resources) startClickHouse(ctx context.Context, options devstack.ClickHouseOptions) (*devstack.ClickHouse, error) {
	binary, err := r.devstack()
	if err != nil {
		return nil, err
	}
	return devstack.StartClickHouse(ctx, binary, options)
}

func (r *resources) startKafka(ctx context.Context, options devstack.KafkaOptions) (*devstack.Kafka, error) {
	binary, err := r.devstack()
	if err != nil {
		return nil, err
	}
	return devstack.StartKafka(ctx, binary, options)
}

func (r *resources) close() {
	if r.server != nil {
		r.server.Close()
	}
	if r.broker != nil {
		r.broker.Close()
	}
}

// KafkaKind returns the kind of broker that the tests run against.
func KafkaKind() devstack.KafkaKind {
	return cmp.Or(devstack.KafkaKind(os.Getenv(devstack.EnvKafka)), devstack.FakeKafka)
}

// RaceEnabled reports whether the tests, and so the loader, have the race
// detector, which multiplies memory use.
func RaceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
