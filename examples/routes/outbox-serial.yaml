# Like outbox.yaml, for an id that is not a UUID, such as a bigserial. Run outbox-serial.sql first.
routes:
  - topic: outbox
    table: outbox_rows
    delivery: at-least-once # The Null table stores no rows, and the reports deduplicate by event_id.
