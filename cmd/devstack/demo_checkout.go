package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"loader/internal/devstack"
	"loader/schema"
)

// runCheckouts runs examples/checkout with injected crashes, loads its events and prints the reports.
func (d demo) runCheckouts(ctx context.Context) error {
	const (
		sagaTopic, auditTopic = "checkout.saga", "checkout.audit"
		run                   = "checkout run --orders 200 --failures 0.1"
	)
	for _, topic := range []string{sagaTopic, auditTopic} {
		if err := devstack.CreateTopic(ctx, d.admin, topic, 3, nil); err != nil {
			return err
		}
	}
	printHeading("Checkouts with injected failures. The orchestrator and its relay each crash with SIGKILL")
	relay := fmt.Sprintf("checkout relay --brokers %s --saga-topic %s --audit-topic %s", d.brokers, sagaTopic, auditTopic)
	if err := d.runCommands(ctx, run+" --crash-after 700", run, relay+" --crash-after 5", relay); err != nil {
		return err
	}
	if _, err := d.load(ctx, sagaTopic, schema.SagaEvents); err != nil {
		return err
	}
	if _, err := d.load(ctx, auditTopic, schema.AuditEvents); err != nil {
		return err
	}

	printHeading("The saga reports, which deduplicate the events that the relay sent twice")
	order, err := d.selectExampleOrder(ctx)
	if err != nil {
		return err
	}
	err = d.runCommands(ctx, "loader saga stats --stuck-after 1s", "loader saga stuck --stuck-after 1s",
		"loader saga failed --limit 3", "loader saga show "+order)
	if err != nil {
		return err
	}
	printHeading("The audit reports, over the backlog and the checkouts")
	return d.runCommands(ctx, "loader audit top --tenant 1 --limit 5", "loader audit hourly --tenant 1 --since 9h",
		"loader audit search --tenant 1,2 --resource "+order)
}

// selectExampleOrder returns the order ID of the compensated saga that has the most events.
func (d demo) selectExampleOrder(ctx context.Context) (order string, err error) {
	out, err := d.newCommand(ctx, "checkout state").Output()
	if err != nil {
		return "", fmt.Errorf("checkout state: %w", err)
	}
	maxEventCount := 0
	for line := range bytes.Lines(out) {
		var saga struct {
			Order  struct{ ID string }
			Status string
			Events struct{ Saga, Audit []struct{} }
		}
		if err := json.Unmarshal(line, &saga); err != nil {
			return "", err
		}
		if events := len(saga.Events.Saga) + len(saga.Events.Audit); saga.Status == "COMPENSATED" && events > maxEventCount {
			order, maxEventCount = saga.Order.ID, events
		}
	}
	if order == "" {
		return "", errors.New("no checkout was compensated")
	}
	return order, nil
}
