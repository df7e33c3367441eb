package main

import (
	"context"
	"errors"
	"time"

	"loader/bench/harness"
	"loader/internal/devstack"
)

// run is one execution of one implementation, on a dedicated ClickHouse server.
type run struct {
	options  *options
	binaries harness.BinaryDirectory
	topic    *harness.Topic
	group    string

	// execute sets these fields.
	server *devstack.ClickHouse
	sql    devstack.Client
	target devstack.CommitTarget
}

// sample is the result of one run.
type sample struct {
	elapsed              time.Duration
	consumer             devstack.Usage
	serverCPU, brokerCPU time.Duration
	serverPeakRSS        int64
	partCount            int64
}

func (s sample) wallSeconds() float64        { return s.elapsed.Seconds() }
func (s sample) consumerCPUSeconds() float64 { return s.consumer.CPU.Seconds() }

// execute starts the server, measures the load, and checks the stored rows.
func (r *run) execute(ctx context.Context, i implementation, checker *harness.RowChecker) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.options.topics.Timeout)
	defer cancel()
	r.server, err = devstack.StartClickHouse(ctx, r.binaries.Devstack(), devstack.ClickHouseOptions{Config: librdkafkaConfig})
	if err != nil {
		return s, err
	}
	defer r.server.Close()
	r.sql = r.server.Client()
	if err := harness.CreateTables(ctx, r.binaries, r.sql, r.topic.Workload); err != nil {
		return s, err
	}
	if !r.options.enableMerges {
		if err := harness.StopMerges(ctx, r.sql); err != nil {
			return s, err
		}
	}
	if r.target, err = devstack.NewCommitTarget(ctx, r.topic.Admin, r.group, r.topic.Name); err != nil {
		return s, err
	}
	if s, err = r.measureLoad(ctx, i); err != nil {
		return s, err
	}
	if s.partCount, err = harness.CountActiveParts(ctx, r.sql, r.topic.Workload.Table); err != nil {
		return s, err
	}
	return s, checker.CheckRows(ctx, r.sql, i.name, i.rewritesJSON)
}

func (r *run) measureLoad(ctx context.Context, i implementation) (sample, error) {
	serverBefore, brokerBefore, err := r.readServerUsage()
	if err != nil {
		return sample{}, err
	}
	measurement, err := i.load(ctx, r)
	if err != nil {
		return sample{}, err
	}
	var mergeTime time.Duration
	if r.options.enableMerges {
		if mergeTime, err = harness.WaitForMerges(ctx, r.sql, 3*time.Second); err != nil {
			return sample{}, err
		}
	}
	serverAfter, brokerAfter, err := r.readServerUsage()
	return sample{
		elapsed:       measurement.Elapsed + mergeTime,
		consumer:      measurement.Usage,
		serverCPU:     serverAfter.CPU - serverBefore.CPU,
		brokerCPU:     brokerAfter.CPU - brokerBefore.CPU,
		serverPeakRSS: serverAfter.PeakRSS,
	}, err
}

func (r *run) readServerUsage() (server, broker devstack.Usage, err error) {
	server, serverErr := devstack.ReadUsage(r.server.PID())
	broker, brokerErr := devstack.ReadUsage(r.topic.Broker.PID())
	return server, broker, errors.Join(serverErr, brokerErr)
}
