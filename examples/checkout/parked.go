package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"
)

func listParked(ctx context.Context, db store, out io.Writer) error {
	parked, err := db.querySagas(ctx, `WHERE parked ORDER BY order_id`)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ORDER\tSAGA\tTO UNDO\tATTEMPTS\tNEXT IN\tERROR")
	for _, s := range parked {
		retryDelay := max(0, time.Until(s.Due)).Round(time.Second)
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", s.Order.ID, s.ID, s.Step, s.Attempt, retryDelay, s.Error)
	}
	return table.Flush()
}

// applyDecision applies an operator's decision to the parked saga whose saga ID or order ID is id.
func applyDecision(ctx context.Context, db store, id string, decision func(*saga)) error {
	found, err := db.querySagas(ctx, `WHERE id = lower(?1) OR order_id = upper(?1)`, id)
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return fmt.Errorf("no saga or order has the ID %q", id)
	case !found[0].Parked:
		return fmt.Errorf("%s is %s, with no parked compensation", found[0].Order.ID, found[0].Status)
	case found[0].Stage != ready && found[0].FailedQueryCount == 0:
		return fmt.Errorf("%s is being retried; wait until `checkout run` finishes the attempt", found[0].Order.ID)
	}
	decision(found[0])
	return db.save(ctx, found[0])
}

// retryNow makes the next attempt due immediately. The saga stays parked until an attempt succeeds.
func (s *saga) retryNow(initiator actor, note string) {
	s.Due = time.Now()
	s.recordDecision(s.newEvent("retry_requested"), initiator, note)
}

// closeManually records that an operator compensates the step, and continues with the earlier steps.
func (s *saga) closeManually(initiator actor, note string) {
	s.Attempt++
	event := s.newEvent("closed")
	event.Outcome = "succeeded"
	s.compensatePreviousStep()
	s.recordDecision(event, initiator, note)
}

func (s *saga) recordDecision(event sagaEvent, initiator actor, note string) {
	event.Payload = &details{Note: note}
	s.emit(event)
	s.emitAudit(event.Type, initiator, *event.Payload)
}
