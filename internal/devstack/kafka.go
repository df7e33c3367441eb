package devstack

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaKind names a broker implementation.
type KafkaKind string

// The brokers that the stack can run.
const (
	FakeKafka   KafkaKind = "fake"   // franz-go's kfake
	ApacheKafka KafkaKind = "apache" // needs Java 25 and Maven
)

// KafkaOptions configures a broker.
type KafkaOptions struct {
	Kind KafkaKind
	// Durable makes kfake keep its data on disk, so that the data survives a restart.
	// Apache Kafka is always durable.
	Durable bool
	// Listeners are additional listeners of Apache Kafka, as NAME://host:port.
	Listeners []string
	// Config is appended to the server.properties of Apache Kafka.
	Config string
}

// Kafka is a single broker in a child process. Kill, Restart and Close must not
// be called concurrently.
type Kafka struct {
	dir     string
	port    int
	command []string
	process *Process
}

// FakeKafkaOptions gives kfake one broker and the short group timeouts of the
// stack's Apache Kafka.
func FakeKafkaOptions() []kfake.Opt {
	return []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.GroupMinSessionTimeout(time.Second),
		kfake.BrokerConfigs(map[string]string{
			"group.consumer.session.timeout.ms":    "3000",
			"group.consumer.heartbeat.interval.ms": "500",
		}),
	}
}

// StartKafka starts an empty broker. binary is the path of cmd/devstack, whose
// "kafka" command hosts kfake.
func StartKafka(ctx context.Context, binary string, options KafkaOptions) (_ *Kafka, err error) {
	k := &Kafka{}
	if k.port, err = FindFreePort(); err != nil {
		return nil, err
	}
	if k.dir, err = os.MkdirTemp("", "devstack-kafka-"); err != nil {
		return nil, err
	}
	switch options.Kind {
	case FakeKafka:
		k.command = []string{binary, "kafka", "--port", strconv.Itoa(k.port)}
		if options.Durable {
			k.command = append(k.command, "--data", k.resolvePath("data"))
		}
	case ApacheKafka:
		err = k.prepareApacheKafka(ctx, options)
	default:
		err = fmt.Errorf("unknown kind of Kafka %q: expected %s or %s", options.Kind, FakeKafka, ApacheKafka)
	}
	if err == nil {
		err = k.Restart(ctx)
	}
	if err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Timeouts are short so that tests of eviction, retention and compaction take seconds.
const apacheConfig = `process.roles=broker,controller
node.id=1
listeners=%[1]s,CONTROLLER://%[2]s
advertised.listeners=%[1]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
auto.create.topics.enable=false
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.session.timeout.ms=3000
group.consumer.session.timeout.ms=3000
group.consumer.min.heartbeat.interval.ms=500
group.consumer.heartbeat.interval.ms=500
log.initial.task.delay.ms=500
log.retention.check.interval.ms=500
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=16777216
log.segment.delete.delay.ms=1000
`

// prepareApacheKafka writes the configuration and formats the storage of a KRaft node.
func (k *Kafka) prepareApacheKafka(ctx context.Context, options KafkaOptions) error {
	classPath, err := ensureKafkaClassPath(ctx)
	if err != nil {
		return err
	}
	controllerPort, err := FindFreePort()
	if err != nil {
		return err
	}
	config := k.resolvePath("server.properties")
	listeners := strings.Join(append([]string{"PLAINTEXT://" + k.Addr()}, options.Listeners...), ",")
	text := fmt.Sprintf(apacheConfig, listeners, loopbackAddress(controllerPort), k.resolvePath("data")) + options.Config
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return err
	}
	buildJavaArgs := func(args ...string) []string {
		return append([]string{
			"-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath,
		}, args...)
	}
	id := uuid.New()
	clusterID := "--cluster-id=" + base64.RawURLEncoding.EncodeToString(id[:])
	formatArgs := buildJavaArgs("kafka.tools.StorageTool", "format", clusterID, "--config", config)
	if _, err := runTool(ctx, k.dir, "java", formatArgs...); err != nil {
		return fmt.Errorf("format Kafka's storage: %w", err)
	}
	k.command = append([]string{"java"}, buildJavaArgs("kafka.Kafka", config)...)
	return nil
}

// Restart kills the broker if it is running, and starts it on the same port and data.
func (k *Kafka) Restart(ctx context.Context) (err error) {
	k.Kill()
	cmd := exec.Command(k.command[0], k.command[1:]...)
	cmd.Dir = k.dir
	if k.process, err = startServer(ctx, cmd, k.resolvePath("server.log"), k.checkReady); err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	return nil
}

// checkReady succeeds once a group coordinator responds. On Apache Kafka the request
// also creates the offsets topic, which the first test would otherwise wait for.
func (k *Kafka) checkReady(ctx context.Context) error {
	conn, err := net.Dial("tcp", k.Addr()) // fails faster than the client, which retries
	if err != nil {
		return err
	}
	defer conn.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr()), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	groups, err := kadm.NewClient(client).DescribeGroups(ctx, "devstack")
	if err != nil {
		return err
	}
	if err := groups.Error(); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	return nil
}

// Addr returns the broker's host and port.
func (k *Kafka) Addr() string { return loopbackAddress(k.port) }

// PID returns the broker's process ID, which Restart changes.
func (k *Kafka) PID() int { return k.process.PID() }

// ReadLogTail returns the end of the broker's output.
func (k *Kafka) ReadLogTail() string { return readLogTail(k.resolvePath("server.log")) }

// Kill terminates the broker with SIGKILL and keeps its data.
func (k *Kafka) Kill() {
	if k.process != nil {
		k.process.Kill()
	}
}

// Close kills the broker and removes its data.
func (k *Kafka) Close() {
	k.Kill()
	_ = os.RemoveAll(k.dir)
}

func (k *Kafka) resolvePath(name string) string { return filepath.Join(k.dir, name) }
