package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"loader/internal/devstack"
	"loader/internal/wait"
)

// route is an entry of the loader's configuration file.
type route struct {
	Topic string `json:"topic"`
	Table string `json:"table"`
	Group string `json:"group"`
}

// loaderProcess is a running "loader run" process.
type loaderProcess struct {
	pid         int
	httpAddress string
	startTime   time.Time
}

// superviseLoader runs the loader with the given routes for the duration of observe.
func (b *benchmark) superviseLoader(
	ctx context.Context, routes []route, flags []string, observe func(context.Context, loaderProcess) error,
) error {
	directory, err := os.MkdirTemp("", "routes-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	config, err := json.Marshal(map[string][]route{"routes": routes}) // JSON is valid YAML.
	if err != nil {
		return err
	}
	configPath := filepath.Join(directory, "routes.yaml")
	if err := os.WriteFile(configPath, config, 0o600); err != nil {
		return err
	}
	port, err := devstack.FindFreePort()
	if err != nil {
		return err
	}
	httpAddress := "127.0.0.1:" + strconv.Itoa(port)
	args := []string{"run", "--config", configPath, "--listen", httpAddress, "--brokers", b.topic.Broker.Addr(), "--clickhouse", b.sql.URL()}
	startTime := time.Now()
	return devstack.Supervise(ctx, b.binaries.Loader(), append(args, flags...), func(ctx context.Context, pid int) error {
		return observe(ctx, loaderProcess{pid: pid, httpAddress: httpAddress, startTime: startTime})
	})
}

// routeStatus is an element of the response of /status.
type routeStatus struct {
	Topic      string  `json:"topic"`
	State      string  `json:"state"`
	Reason     string  `json:"reason"`
	Partitions []int32 `json:"partitions"`
}

// waitForRunningRoutes blocks until checkRoutesRunning succeeds, or until a route has stopped.
func (p loaderProcess) waitForRunningRoutes(ctx context.Context, routes []route) error {
	const pollInterval = 100 * time.Millisecond
	for {
		// The request fails until the process listens.
		statuses, err := p.fetchStatuses(ctx)
		if index := slices.IndexFunc(statuses, func(s routeStatus) bool { return s.State == "stopped" }); index >= 0 {
			return fmt.Errorf("the route of topic %s has stopped: %s", statuses[index].Topic, statuses[index].Reason)
		}
		if err == nil {
			err = checkRoutesRunning(statuses, routes)
		}
		if err == nil {
			return nil
		}
		if wait.Sleep(ctx, pollInterval) != nil {
			return fmt.Errorf("%w; last poll of /status: %w", context.Cause(ctx), err)
		}
	}
}

// verifyRunningRoutes returns an error unless each of routes is running at the time of the call.
func (p loaderProcess) verifyRunningRoutes(ctx context.Context, routes []route) error {
	statuses, err := p.fetchStatuses(ctx)
	if err != nil {
		return err
	}
	return checkRoutesRunning(statuses, routes)
}

// checkRoutesRunning requires each of routes to be in the state "running" with assigned partitions.
func checkRoutesRunning(statuses []routeStatus, routes []route) error {
	statusByTopic := map[string]routeStatus{}
	for _, status := range statuses {
		statusByTopic[status.Topic] = status
	}
	for _, r := range routes {
		if status := statusByTopic[r.Topic]; status.State != "running" || len(status.Partitions) == 0 {
			return fmt.Errorf("the route of topic %s is not running: %+v", r.Topic, status)
		}
	}
	return nil
}

func (p loaderProcess) fetchStatuses(ctx context.Context) (statuses []routeStatus, err error) {
	body, err := p.fetchEndpoint(ctx, "/status")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(body, &statuses)
	return statuses, err
}

// fetchMeanBatchRows returns the mean of the loader_batch_rows histogram of the route of topic.
func (p loaderProcess) fetchMeanBatchRows(ctx context.Context, topic string) (float64, error) {
	metrics, err := p.fetchEndpoint(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	rowCount, err := findMetricValue(metrics, "loader_batch_rows_sum", topic)
	if err != nil {
		return 0, err
	}
	batchCount, err := findMetricValue(metrics, "loader_batch_rows_count", topic)
	return rowCount / batchCount, err
}

// findMetricValue returns the value of the series with the given name and topic label from Prometheus text format.
func findMetricValue(metrics []byte, name, topic string) (float64, error) {
	for line := range bytes.Lines(metrics) {
		series, value, _ := strings.CutLast(strings.TrimSpace(string(line)), " ")
		if strings.HasPrefix(series, name+"{") && strings.Contains(series, "topic="+strconv.Quote(topic)) {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, fmt.Errorf("/metrics has no series %s for topic %s", name, topic)
}

func (p loaderProcess) fetchEndpoint(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.httpAddress+path, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // An idle connection would count as a file descriptor of the loader.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
