package deploy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.yaml.in/yaml/v3"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// password is the password in deploy/compose/compose.yaml.
const password = "local"

// containerRuntime simulates a container engine. It runs the binary as a manifest specifies, with the mounts
// under a temporary directory and with loopback addresses.
type containerRuntime struct {
	*testkit.Env
	t             *testing.T
	dir           string
	producer      *kgo.Client
	producedCount int
}

func newContainerRuntime(t *testing.T, broker []kfake.Opt, login ...kgo.Opt) *containerRuntime {
	e := testkit.New(t, testkit.WithFakeKafka(append(broker, kfake.SeedTopics(1, "audit", "sagas"))...),
		testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{Users: map[string]string{"loader": password}}))
	return &containerRuntime{Env: e, t: t, dir: t.TempDir(), producer: e.NewKafkaClient(login...)}
}

func (s *containerRuntime) relocatePaths(text string) string {
	return strings.NewReplacer("/etc/", s.dir+"/etc/", "/run/", s.dir+"/run/").Replace(text)
}

// mountFile puts a file where the container would have it.
func (s *containerRuntime) mountFile(path, text string) {
	writeFile(s.t, s.relocatePaths(path), s.relocatePaths(text))
}

func (s *containerRuntime) produceEvent(at time.Time) {
	s.producedCount++
	value := fmt.Appendf(nil, `{"tenant_id":1,"event_type":"login","event_time":%d}`, time.Now().Unix())
	testkit.Must(s.t, s.producer.ProduceSync(s.t.Context(), &kgo.Record{Topic: "audit", Timestamp: at, Value: value}).FirstErr())
}

// runCommand runs a command until it exits or, for `run`, until it has loaded a record and responded on each path.
func (s *containerRuntime) runCommand(args []string, env map[string]string, port int, paths ...string) {
	s.t.Helper()
	help := s.MustRunLoader(args[0], "--help").Stdout
	s.Environ = nil
	for name, value := range env {
		// The loader ignores an unknown variable. Compose gives migrate the same variables as run.
		flag := "--" + strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, "LOADER_")), "_", "-")
		if !strings.Contains(help, flag+" ") && args[0] != "migrate" {
			s.t.Errorf("loader %s has no flag for %s", args[0], name)
		}
		s.Environ = append(s.Environ, name+"="+value)
	}
	s.Environ = append(s.Environ, "LOADER_KAFKA_TLS=false", "LOADER_BROKERS="+s.Brokers[0], "LOADER_FLUSH_INTERVAL=20ms",
		"LOADER_CLICKHOUSE=clickhouse://loader@"+s.Server.Addr()+"/"+s.Database)
	listen := testkit.FreeAddress(s.t)
	for i, arg := range args {
		args[i] = strings.Replace(s.relocatePaths(arg), fmt.Sprint("=:", port), "="+listen, 1)
	}
	if args[0] != "run" {
		s.MustRunLoader(args...)
		return
	}
	if !slices.Contains(args, "--listen="+listen) {
		s.t.Fatalf("%q does not listen on port %d", args, port)
	}
	s.produceEvent(time.Now())
	p := s.StartLoader(args...)
	testkit.WaitUntil(s.t, "the record", func() bool {
		return !p.IsRunning() || s.QueryInt("SELECT count() FROM audit_events") == s.producedCount
	})
	for _, path := range paths {
		if got := testkit.Endpoint(listen).FetchBody(path); got != "ok\n" {
			s.t.Errorf("%s returns %q, expected ok", path, got)
		}
	}
	if code := p.Stop().ExitCode; code != 0 {
		s.t.Fatalf("exit code %d", code)
	}
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type container struct {
	Image string
	Args  []string
	Env   []struct{ Name, Value string }
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  *probe `yaml:"livenessProbe"`
	Readiness *probe `yaml:"readinessProbe"`
}

func (s *containerRuntime) runContainer(c container, volumes map[string]map[string]string) {
	s.t.Helper()
	s.dir = s.t.TempDir()
	for _, m := range c.Mounts {
		for name, text := range volumes[m.Name] {
			s.mountFile(filepath.Join(m.Path, name), text)
		}
	}
	env, port, paths := map[string]string{}, 0, []string{}
	for _, v := range c.Env {
		env[v.Name] = v.Value
	}
	for _, p := range c.Ports {
		for _, probe := range []*probe{c.Liveness, c.Readiness} {
			if probe != nil && probe.HTTPGet.Port == p.Name {
				port, paths = p.Port, append(paths, probe.HTTPGet.Path)
			}
		}
	}
	s.runCommand(c.Args, env, port, paths...)
}

func TestKubernetesContainersLoad(t *testing.T) {
	t.Parallel()
	s := newContainerRuntime(t, []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "loader", password)},
		kgo.SASL(scram.Auth{User: "loader", Pass: password}.AsSha512Mechanism()))
	s.MustRunLoader("migrate")
	var config struct{ Data map[string]string }
	testkit.Must(t, yaml.Unmarshal(readRepositoryFile(t, "deploy/kubernetes/config.yaml"), &config))
	volumes := map[string]map[string]string{"loader-config": config.Data,
		"loader-secrets": {"kafka-password": password, "clickhouse-password": password}}
	s.produceEvent(time.Date(2026, 3, 15, 0, 0, 0, 0, time.UTC)) // in the Job's range
	for _, name := range []string{"backfill", "sidecar", "deployment"} {
		var manifest struct {
			Spec struct {
				Template struct {
					Spec struct {
						Init       []container `yaml:"initContainers"`
						Containers []container
					}
				}
			}
		}
		testkit.Must(t, yaml.Unmarshal(readRepositoryFile(t, "deploy/kubernetes/"+name+".yaml"), &manifest))
		pod := manifest.Spec.Template.Spec
		loaders := slices.DeleteFunc(slices.Concat(pod.Init, pod.Containers), func(c container) bool { return c.Image != "loader" })
		for _, c := range loaders {
			s.runContainer(c, volumes)
		}
		if rows := s.QueryInt("SELECT count() FROM audit_events"); len(loaders) == 0 || rows != s.producedCount {
			t.Fatalf("after the %d loaders of %s.yaml the table has %d rows, expected %d", len(loaders), name, rows, s.producedCount)
		}
	}
}

func TestComposeServicesLoad(t *testing.T) {
	t.Parallel()
	s := newContainerRuntime(t, nil)
	var file struct {
		Services map[string]struct {
			Command, Volumes []string
			Environment      map[string]string
		}
	}
	testkit.Must(t, yaml.Unmarshal(readRepositoryFile(t, "deploy/compose/compose.yaml"), &file))
	for _, service := range file.Services {
		for _, volume := range service.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			if found, _ := filepath.Glob(filepath.Join(root, "deploy/compose", source)); found == nil {
				t.Errorf("there is no %s to mount", source)
			}
		}
	}
	for _, name := range []string{"migrate", "loader"} {
		service := file.Services[name]
		for _, volume := range service.Volumes {
			parts := strings.Split(volume, ":")
			s.mountFile(parts[1], string(readRepositoryFile(t, "deploy/compose/"+parts[0])))
		}
		s.runCommand(service.Command, service.Environment, 9090, "/healthz") // the port that prometheus.yml scrapes
	}
}
