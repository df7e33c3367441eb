package main

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
)

type order struct {
	ID       string `json:"id"`
	Tenant   int    `json:"tenant"`
	Customer uint64 `json:"customer"`
	Country  string `json:"country"`
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents"`
}

// generateOrder returns the nth order. Each rejection in this file applies to some orders.
func generateOrder(seed uint64, n int) order {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	o := order{ID: fmt.Sprintf("ORD-%05d", n), Tenant: 1 + r.IntN(2), Customer: 1 + r.Uint64N(40), Country: "NL", Quantity: 1 + r.IntN(3)}
	o.Item, o.Cents = []string{"kettle", "lamp", "mug"}[r.IntN(3)], o.Quantity*(500+r.IntN(4500))
	switch r.IntN(25) {
	case 0:
		o.Country = "AQ"
	case 1:
		o.Item = "piano"
	case 2:
		o.Cents += fraudLimitCents
	}
	return o
}

const fraudLimitCents = 100_000

type serviceName string

const (
	orders   serviceName = "orders"
	stock    serviceName = "stock"
	payments serviceName = "payments"
)

// serviceSchemas is read-only. Account 0 is the shop's, and customers 20 and 40 have no money.
var serviceSchemas = map[serviceName]string{
	orders: `CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, state TEXT NOT NULL);`,
	stock: `CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, available INTEGER NOT NULL, reserved INTEGER NOT NULL);
		INSERT OR IGNORE INTO stock VALUES ('kettle', 100000, 0), ('lamp', 100000, 0), ('mug', 100000, 0), ('piano', 0, 0);`,
	payments: `CREATE TABLE IF NOT EXISTS accounts (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL);
		WITH RECURSIVE n (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < 40)
		INSERT OR IGNORE INTO accounts SELECT id, iif(id % 20 = 0, 0, 100000000) FROM n;`,
}

// rejection is a business error.
type rejection string

func (r rejection) Error() string { return string(r) }

type stepName string

type step struct {
	name                            stepName
	service                         serviceName
	execute, compensate             func(*sql.Tx, order) error // run at most once for a saga: see services
	executedEvent, compensatedEvent string                     // types of audit events
	retryIndefinitely               bool                       // technical errors never cause compensation
}

// steps is read-only.
var steps = []step{
	{
		name: "create_order", service: orders, execute: createOrder, compensate: cancelOrder,
		executedEvent: "order.created", compensatedEvent: "order.cancelled",
	},
	{
		name: "reserve_stock", service: stock, execute: reserveStock, compensate: releaseStock,
		executedEvent: "stock.reserved", compensatedEvent: "stock.released",
	},
	{
		name: "charge", service: payments, execute: chargeCustomer, compensate: refundCustomer,
		executedEvent: "payment.charged", compensatedEvent: "payment.refunded",
	},
	// The customer has paid, so an outage must not cancel the order. The last step needs no compensation.
	{
		name: "confirm", service: orders, execute: confirmOrder,
		executedEvent: "order.confirmed", retryIndefinitely: true,
	},
}

func (n stepName) index() int {
	return slices.IndexFunc(steps, func(s step) bool { return s.name == n })
}

func (n stepName) definition() step { return steps[n.index()] }

func createOrder(tx *sql.Tx, o order) error {
	if o.Country == "AQ" {
		return rejection("no delivery to Antarctica")
	}
	_, err := tx.Exec(`INSERT INTO orders VALUES (?, 'pending')`, o.ID)
	return err
}

func cancelOrder(tx *sql.Tx, o order) error { return setOrderState(tx, o, "cancelled") }

func confirmOrder(tx *sql.Tx, o order) error {
	if o.Cents > fraudLimitCents {
		return rejection("stopped by the fraud check")
	}
	return setOrderState(tx, o, "confirmed")
}

func setOrderState(tx *sql.Tx, o order, state string) error {
	return execExpectingRows(tx, rejection("no such order"), `UPDATE orders SET state = ? WHERE id = ?`, state, o.ID)
}

func reserveStock(tx *sql.Tx, o order) error { return moveStock(tx, o.Item, o.Quantity) }
func releaseStock(tx *sql.Tx, o order) error { return moveStock(tx, o.Item, -o.Quantity) }

func moveStock(tx *sql.Tx, item string, n int) error {
	return execExpectingRows(tx, rejection("out of stock"),
		`UPDATE stock SET available = available - ?2, reserved = reserved + ?2 WHERE item = ?1 AND available >= ?2`, item, n)
}

func chargeCustomer(tx *sql.Tx, o order) error { return transferFunds(tx, o.Customer, 0, o.Cents) }
func refundCustomer(tx *sql.Tx, o order) error { return transferFunds(tx, 0, o.Customer, o.Cents) }

func transferFunds(tx *sql.Tx, from, to uint64, cents int) error {
	err := execExpectingRows(tx, rejection("insufficient funds"),
		`UPDATE accounts SET cents = cents - ?2 WHERE id = ?1 AND cents >= ?2`, from, cents)
	if err != nil {
		return err
	}
	return execExpectingRows(tx, rejection("no such account"), `UPDATE accounts SET cents = cents + ? WHERE id = ?`, cents, to)
}
