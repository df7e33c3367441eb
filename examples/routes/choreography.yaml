# Services that react to each other's events, with no orchestrator and no status:
#   {"eventId": "0b9e6c1e-58b0-4a55-9f0e-0d1c2b3a4f51", "eventType": "PaymentTaken", "correlationId": "c-81f3",
#    "orderId": "ORD-17", "occurredAt": "2025-03-02T10:15:00.123Z", "data": {"cents": 1250}}
# Keys match in any case, with or without underscores. eventId, eventType, tenantId and traceId need no mapping.
#
#   loader run --config choreography.yaml
#   loader saga stats --completed-on OrderShipped --compensated-on OrderCancelled --failed-on RefundFailed
table: saga_events
map:
  saga_id: correlation_id
  business_id: order_id
  event_time: occurred_at
  payload_json: data
  status: saga_status # An event's own status, such as a payment's FAILED, is not the saga's, and goes to _extra.
require: [event_type]
routes:
  - topic: orders
  - topic: stock
  - topic: payments
