package main

import (
	"context"
	"slices"
	"time"

	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
)

const (
	poolSize = 32
	accounts = 3000
	// charted is the scenario that the chart shows.
	charted = "64 callers, one row"
)

// A scenario's first contender is its baseline. One that a server lacks is left out, and so is a scenario without its baseline.
type scenario struct {
	name                     string
	processes, callers, rows int
	contenders               []string
	work                     work
}

// Work is what a scenario's calls do.
type work struct {
	// prepare, if set, comes before the first round. What it returns follows the last.
	prepare func(ctx context.Context, v *venue) (end func(), err error)
	// prepareRound is the same, around each round.
	prepareRound func(ctx context.Context, v *venue) (end func(), err error)
	// total is a query for a number that each call raises by 1. It gives NULL if the tables contradict each other.
	total string
	// rowsOnly is set if the contenders have an account that may only read and write rows.
	rowsOnly bool
}

var (
	increments = work{total: "SELECT (SELECT sum(balance) FROM accounts) + (SELECT sum(hits) FROM tallies)"}
	claims     = work{prepare: addJobs, total: "SELECT count(*) FROM jobs WHERE state = 'running'"}
)

var (
	payers      = []string{handPayment, combinedPayment, onPgx(handPayment), onPgx(combinedPayment)}
	usualPayers = []string{onUsual(handPayment), onUsual(combinedPayment), onPgx(onUsual(handPayment)), onPgx(onUsual(combinedPayment))}
)

var scenarios = []scenario{
	{"payments, 256 callers, the usual table", 1, 256, funds, usualPayers, usualPayments},
	{"payments, 256 callers, an audit trigger", 1, 256, funds, payers, auditedPayments},
	{"payments, 256 callers, row security or only DML rights", 1, 256, funds, payers, restrictedPayments},
	{"payments, 256 callers, only numbers", 1, 256, funds, []string{handPayment, procedurePayment, combinedPayment, onPgx(handPayment), onPgx(combinedPayment)}, payments},
	{"payments, 4 processes of 64 callers", 4, 64, funds, []string{handPayment, combinedPayment}, payments},
	{"payments, 1 caller", 1, 1, funds, payers, payments},
	{"payments, 1 caller, the usual table", 1, 1, funds, usualPayers, usualPayments},
	{"payments, 256 callers, 1 ms away", 1, 256, funds, []string{far(handPayment), far(procedurePayment), far(combinedPayment), far(onPgx(combinedPayment))}, payments},
	{"payments with a unique reference, 256 callers", 1, 256, funds, []string{referencedPayment, duplicatePayment}, payments},
	{"payments beside a held row, 256 callers", 1, 256, funds, []string{combinedPayment, heldPayment}, paymentsBesideHeldRow},
	{"payments beside a stalled caller, 256 callers", 1, 256, funds, []string{handPayment, besideParent, besideTable, besideKey}, paymentsBesideStall},
	{"pgbench, scale 1, 64 callers", 1, 64, 1, []string{pgbenchItself, combinedPgbench, onPgx(combinedPgbench)}, pgbenchWork},
	{charted, 1, 64, 1, []string{forUpdate, forUpdatePrepared, versionLoop, guardedUpdate, withSqlx, withGorm, getThenUpdate, modify, loneModify, combinedModify, combinedAdd}, increments},
	{"256 callers, one row", 1, 256, 1, []string{forUpdate, combinedModify, combinedAdd, onPgx(combinedModify)}, increments},
	{"5,000 callers, one row", 1, 5000, 1, []string{forUpdate, modify}, increments},
	{"4 processes of 64 callers, one row", 4, 64, 1, []string{forUpdate, combinedModify}, increments},
	{"1 caller, 3,000 rows", 1, 1, accounts, []string{versionPrepared, forUpdate, modify, plainModify, loneModify, crowdedModify}, increments},
	{"16 callers, 3,000 rows", 1, 16, accounts, []string{versionPrepared, forUpdatePrepared, withGorm, modify, plainModify, loneModify, crowdedModify}, increments},
	{"32 callers, 3,000 rows", 1, 32, accounts, []string{modify, combinedModify, crowdedModify}, increments},
	{"256 callers, 3,000 rows", 1, 256, accounts, []string{versionPrepared, modify, crowdedModify, onPgx(crowdedModify)}, increments},
	{"no contention: 4 callers, 3,000 rows", 1, 4, accounts, []string{bareTx, do, doWithLedger}, increments},
	{"claims, 8 workers", 1, 8, 1, []string{skipLocked, claim}, claims},
	{"groups, 8 workers", 1, 8, 1, []string{plainRelay, orderedRelay}, letters(1, 0)},
	{"groups, 8 workers, beside a backlog of 100,000", 1, 8, 1, []string{orderedRelay}, letters(1, 100_000)},
	{"groups, 8 workers, 10 rows at a time", 1, 8, 1, []string{plainRelayOfTen, orderedRelayOfTen}, letters(10, 0)},
	{"native pgx, no contention: 4 callers, 3,000 rows", 1, 4, accounts, []string{beginFunc, pgxDo, pgxDoWithLedger}, increments},
	{"native pgx: 64 callers, one row", 1, 64, 1, []string{pgxForUpdate, onPgx(modify), onPgx(combinedModify)}, increments},
}

// turns returns how many rounds each contender gets, and their length. The disk's speed drifts within a second,
// which hides a small difference. So where no queue has to build up, the same time is cut into many short rounds.
func (s scenario) turns() (count int, each time.Duration) {
	const fewCallers, pieces = 16, 20
	if s.contenders[0] == poolOfOne && s.callers > 1 { // Its rounds must outlast a streak of writers.
		return *rounds*4 - 1, *length * 2 / 5
	}
	if s.callers > fewCallers {
		return *rounds, *length
	}
	return *rounds * pieces, *length / pieces
}

func addJobs(ctx context.Context, v *venue) (end func(), _ error) {
	runner, err := retry.New(ctx, v.db, retry.Config{})
	if err != nil {
		return nil, err
	}
	jobs := slices.Repeat([]shop.InsertJobParams{{Kind: "mail"}}, int(25_000*length.Seconds()*float64(*rounds+1)))
	return func() {}, errorOf(shop.New(runner).Jobs.InsertMany(ctx, jobs))
}
