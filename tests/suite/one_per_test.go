package suite

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/family"
)

var (
	anHour        = family.ClaimNextLetterParams{Lease: time.Hour}
	readCommitted = retry.Isolation(sql.LevelReadCommitted)
)

// A post has the queues of package family. other is on another runner, as in another process.
type post struct {
	*env
	store, other *family.Store
}

// next returns the numbers of the letters that a claim takes.
func (p post) next(s *family.Store, limit int) (ids []int64) {
	p.Helper()
	for _, letter := range must(s.Letters.ClaimNext(p.Ctx, limit, anHour))(p.env) {
		ids = append(ids, letter.ID)
	}
	return ids
}

// The cases share their tables, since it takes seconds to install MySQL's locks.
func TestAClaimTakesOneRowOfEachGroupAtATime(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.AddLabTables("family")
		p := post{e, family.New(e.Runner), family.New(e.RunnerOn(e.DB, retry.Config{}))}
		tests := []func(post){groupsInOrder, lateRows, backlog, byLease, besideParents, documentedLock, refusals}
		if e.SQLite() { // The others have two writers at once.
			tests = []func(post){groupsInOrder, backlog}
		} else if !e.Postgres() {
			e.Alter("DROP TABLE IF EXISTS sqlock_locks; INSERT INTO letters (id, thread) VALUES (1, 1)") // An earlier test may have left it.
			require.ErrorContains(e, errorOf(p.store.Letters.ClaimNext(e.Ctx, 1, anHour)), "Install")
		}
		e.InstallAll()
		for _, test := range tests {
			e.Alter("DELETE FROM letters")
			test(p)
		}
	})
}

func groupsInOrder(p post) {
	p.Alter("INSERT INTO letters (id, thread, due) VALUES (1, 1, TRUE), (2, 1, TRUE), (3, 2, FALSE), (4, 2, TRUE), (5, 3, TRUE), (6, 3, FALSE), (7, 4, TRUE)")
	require.Equal(p, []int64{1, 5}, p.next(p.store, 2), "4 is behind a row that is not due, and 6 is not in the way of 5")
	require.Equal(p, []int64{7}, p.next(p.other, 9))
	require.Empty(p, p.next(p.store, 9))
	p.Alter("UPDATE letters SET state = 'done' WHERE id IN (1, 3)")
	require.Equal(p, []int64{2, 4}, p.next(p.store, 9))

	require.Empty(p, must(p.store.Letters.ClaimAbandoned(p.Ctx, 9, family.ClaimAbandonedLetterParams{Grace: -59 * time.Minute}))(p.env))
	require.Len(p, must(p.store.Letters.ClaimAbandoned(p.Ctx, 9, family.ClaimAbandonedLetterParams{Grace: -61 * time.Minute}))(p.env), 4)
	require.Equal(p, []int64{2, 4, 5, 7}, p.next(p.store, 9))
}

func lateRows(p post) {
	producer := p.Hold("INSERT INTO letters (id, thread) VALUES (31, 1)")
	p.Alter("INSERT INTO letters (id, thread) VALUES (32, 1)")
	p.Must(p.store.Tx(p.Ctx, func(ctx context.Context, tx *family.Tx) error {
		require.EqualValues(p, 32, must(tx.Letters.ClaimHeld(ctx, 9))(p.env)[0].ID)
		p.Must(producer.Commit())
		require.Empty(p, append(p.next(p.store, 9), p.next(p.other, 9)...), "a claim holds 32")
		return errorOf(tx.Letters.Patch(ctx, 32, family.LetterColumns.State.To("sending")))
	}, readCommitted))
	require.Empty(p, p.next(p.other, 9), "32 is being sent")
	p.Alter("UPDATE letters SET state = 'done' WHERE id = 32")
	require.Equal(p, []int64{31}, p.next(p.store, 9))
}

// backlog has two long groups that are busy, and then more short ones than fit in a page. Every third of those is not due.
func backlog(p post) {
	var letters []family.InsertLetterParams
	var due []int64
	for id := int64(1); id <= 900; id++ {
		letter := family.InsertLetterParams{ID: id, Thread: 700 + 300*(id%2), Due: new(id <= 600 || id%3 > 0)}
		if id > 600 {
			if letter.Thread = 2*id - 1101; *letter.Due {
				due = append(due, id)
			}
		}
		letters = append(letters, letter)
	}
	must(p.store.Letters.InsertMany(p.Ctx, letters))(p.env)
	require.Equal(p, []int64{1, 2}, p.next(p.store, 2))
	var claimed []int64
	for some := p.next(p.store, 7); len(some) > 0; some = p.next(p.store, 23) {
		claimed = append(claimed, some...)
	}
	require.ElementsMatch(p, due, claimed)

	p.Alter("UPDATE letters SET due = TRUE WHERE id = 603")
	require.Equal(p, []int64{603}, p.next(p.store, 1), "the search goes round to the first groups")
}

// byLease has a group of two columns, one of which ignores letter case, and an order with ties.
func byLease(p post) {
	if p.LacksICU() {
		p.Log("left out: groups that ignore letter case need ICU")
		return
	}
	next := func(ctx context.Context, s *family.Store, lease time.Duration) (ids []int64) {
		for _, parcel := range must(s.Parcels.ClaimNext(ctx, 9, family.ClaimNextParcelParams{Lease: lease}))(p.env) {
			ids = append(ids, parcel.ID)
		}
		return ids
	}
	p.Alter("INSERT INTO parcels (id, region, address, priority) VALUES (1, 1, 'Elm', 5), (2, 1, 'ELM', 2), (3, 1, 'elm', 2), (4, 2, 'Elm', 1)")
	require.Equal(p, []int64{4, 2}, next(p.Ctx, p.store, -time.Second))
	p.Must(p.store.Tx(p.Ctx, func(ctx context.Context, tx *family.Tx) error {
		require.Len(p, must(tx.Parcels.ClaimHeld(ctx, 9))(p.env), 2)
		p.Alter("INSERT INTO parcels (id, region, address, priority) VALUES (6, 2, 'Elm', 0)")
		require.Empty(p, next(p.Ctx, p.other, time.Hour), "the claim that lists the columns the other way round holds the group")
		p.Alter("DELETE FROM parcels WHERE id = 6")
		return nil
	}, readCommitted))
	p.Must(p.store.Tx(p.Ctx, func(ctx context.Context, _ *family.Tx) error {
		require.Equal(p, []int64{4, 2}, next(ctx, p.store, time.Hour), "their leases have ended")
		p.Alter("INSERT INTO parcels (id, region, address, priority) VALUES (5, 1, 'eLm', 0)")
		require.Empty(p, next(p.Ctx, p.other, time.Hour))
		return nil
	}, readCommitted))
	require.Empty(p, next(p.Ctx, p.other, time.Hour))

	many := []family.InsertParcelParams{{ID: 1000, Region: 1, Address: "Oak", Priority: new(int32(9))}, {ID: 1001, Region: 3, Address: "Ash", Priority: new(int32(9))}}
	for id := range int64(200) {
		many = append(many, family.InsertParcelParams{ID: 10 + id, Region: 1, Address: "elm"})
	}
	must(p.store.Parcels.InsertMany(p.Ctx, many))(p.env)
	require.Equal(p, []int64{1000, 1001}, next(p.Ctx, p.store, time.Hour))
}

func besideParents(p post) {
	p.Alter(cartRows + "; INSERT INTO cart_events (cart_id) VALUES (1), (1), (3), (3)")
	p.Must(p.other.Tx(p.Ctx, func(ctx context.Context, tx *family.Tx) error {
		must(tx.CartEvents.Insert(ctx, family.InsertCartEventParams{CartID: 1}))(p.env)
		events := must(p.store.CartEvents.ClaimNext(p.Ctx, 9))(p.env)
		require.Equal(p, []family.CartEvent{{ID: 3, CartID: 3, State: "sending"}}, events, "a producer holds cart 1")
		require.Equal(p, "carts [3] buyers [2]", raised(p.env))
		return nil
	}))
	require.Equal(p, []family.CartEvent{{ID: 1, CartID: 1, State: "sending"}}, must(p.store.CartEvents.ClaimNext(p.Ctx, 9))(p.env))
}

// documentedLock takes a group's lock as docs/tables.md describes it, as a worker of another release would.
func documentedLock(p post) {
	p.Alter("INSERT INTO letters (id, thread) VALUES (1, 7), (2, 8)")
	name := harness.Column[string](p.env, p.Other, p.Pick("SELECT hash_record_extended(ROW(7::bigint), 'letters'::regclass::oid::bigint)::text", "SELECT '37'"))[0]
	sum := sha256.Sum256([]byte("letters " + name))
	key := int64(binary.BigEndian.Uint64(sum[:]))
	holder := p.Hold(p.Pick(fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", key), fmt.Sprintf("SELECT * FROM sqlock_locks WHERE slot = %d FOR UPDATE", key&(1<<18-1))))
	require.Equal(p, []int64{2}, p.next(p.store, 9))
	p.Must(holder.Rollback())
}

func refusals(p post) {
	p.Alter("INSERT INTO letters (id, thread) VALUES (1, 1)")
	err := p.store.Tx(p.Ctx, func(ctx context.Context, tx *family.Tx) error {
		return errorOf(tx.Letters.ClaimNext(ctx, 1, anHour))
	}, retry.Isolation(sql.LevelRepeatableRead))
	require.ErrorContains(p, err, "needs READ COMMITTED")
	require.ErrorContains(p, errorOf(p.store.Letters.ClaimNext(p.Ctx, 1001, anHour)), "from 0 to 1000")
	require.Equal(p, []int64{1}, p.next(p.store, 1000))
}
