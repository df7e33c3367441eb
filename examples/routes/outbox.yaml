# Rows of an outbox table, published unchanged:
#   {"id": "0b9e6c1e-58b0-4a55-9f0e-0d1c2b3a4f51", "aggregate_id": "ORD-17", "event_type": "OrderPlaced",
#    "payload": {"cents": 1250}, "created_at": "2025-03-02 10:15:00.123456+00"}
# event_type and payload need no mapping. If id is a serial number, use outbox-serial.yaml.
#
#   loader run --config outbox.yaml
#   loader saga stats --completed-on OrderShipped --compensated-on OrderCancelled
routes:
  - topic: outbox
    table: saga_events
    map:
      event_id: id
      event_time: created_at
      saga_id: aggregate_id
      saga_type: aggregate_type # if the rows have one
      # An outbox row's own status, attempt and error describe its publication, not the saga.
      # These paths keep those fields out of the saga's columns, so the fields go to _extra.
      status: saga_status
      attempt: saga_attempt
      error: saga_error
    require: [event_type]
