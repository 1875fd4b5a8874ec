package suite

import (
	"context"
	"errors"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/native"
	"github.com/sqlock/sqlock/tests/lab/gen/nativedb"
	"github.com/sqlock/sqlock/tests/lab/stay"
)

// describing are the targets on which pgx asks the server for the types of parameters, which a struct needs.
func describing() []harness.Target {
	return slices.DeleteFunc(slices.Clone(nativeTargets), func(t harness.Target) bool { return len(t.Settings) > 0 })
}

// usePool gives the test a runner on a pool with settings of its own.
func (e *nativeEnv) usePool(configure func(*pgxpool.Config)) {
	config := must(pgxpool.ParseConfig(e.Front.DSN))(e.env)
	configure(config)
	pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e.env)
	e.Cleanup(pool.Close)
	e.PGX = must(pgxtx.New(e.Ctx, pool, retry.Config{}))(e.env)
	e.Runner = e.PGX.Runner
	e.rebind()
}

func registerAddress(config *pgxpool.Config) {
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		address, err := conn.LoadType(ctx, "postal_address")
		if err == nil {
			conn.TypeMap().RegisterType(address)
		}
		return err
	}
}

func number(digits int64, exponent int32) pgtype.Numeric {
	return pgtype.Numeric{Int: big.NewInt(digits), Exp: exponent, Valid: true}
}

func halfOpen[T any](lower, upper T) pgtype.Range[T] {
	return pgtype.Range[T]{Lower: lower, Upper: upper, LowerType: pgtype.Inclusive, UpperType: pgtype.Exclusive, Valid: true}
}

func int4(n int32) pgtype.Int4 { return pgtype.Int4{Int32: n, Valid: true} }

func TestOnPgxABatchFindsAParentRowByItsUUID(t *testing.T) {
	onNative(t, describing(), func(e *nativeEnv) {
		e.Alter(`CREATE TABLE offers (code uuid PRIMARY KEY); INSERT INTO offers VALUES ('ab000000-0000-0000-0000-000000000000');
			ALTER TABLE bookings ADD FOREIGN KEY (id) REFERENCES offers`)
		counter := new(commitCounter)
		e.Use(retry.Config{Observer: counter})
		e.Must(native.New(e.Runner).CombinedTx(e.Ctx, native.CombinedKeys{}, func(tx *native.CombinedTx) error {
			tx.Bookings.Insert(native.InsertBookingParams{
				ID:     &pgtype.UUID{Bytes: [16]byte{0xab}, Valid: true},
				Nights: pgtype.Range[pgtype.Timestamptz]{LowerType: pgtype.Empty, UpperType: pgtype.Empty, Valid: true},
				Notice: pgtype.Interval{Valid: true},
			})
			return nil
		}))
		require.Equal(e, 1, counter.went(observe.Merged, "")+counter.went(observe.InTurn, ""), counter)
	})
}

func TestPgxsOwnTypesMakeTheRoundTrip(t *testing.T) {
	onNative(t, describing(), func(e *nativeEnv) {
		e.usePool(registerAddress)
		day := func(n int) pgtype.Timestamptz {
			return pgtype.Timestamptz{Time: time.Date(2030, 5, n, 15, 0, 0, 0, time.Local), Valid: true}
		}
		want := native.Booking{
			State:   nativedb.BookingStatePaid,
			Nights:  halfOpen(day(1), day(3)),
			Rooms:   pgtype.Multirange[pgtype.Range[pgtype.Int4]]{halfOpen(int4(1), int4(3)), halfOpen(int4(7), int4(9))},
			Notice:  pgtype.Interval{Months: 1, Days: -2, Microseconds: 3, Valid: true},
			Grace:   90 * time.Minute,
			Guests:  []string{"Ann", `B"o,b\`, ""},
			Floors:  [][]int16{{1, 2}, {3, 4}},
			Prices:  []pgtype.Numeric{number(1999, -2), {}},
			Total:   number(123456789012, -4),
			Details: stay.Details{Breakfast: true, Wishes: map[string]string{"view": "sea"}},
			Extra:   []byte(`{"a": 1}`),
			Address: stay.Address{Street: "High, Street", Number: 5},
			Arrival: pgtype.Date{InfinityModifier: pgtype.Infinity, Valid: true},
			CheckIn: pgtype.Time{Microseconds: 1, Valid: true},
			MadeAt:  pgtype.Timestamp{Time: time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC), Valid: true},
			Photo:   []byte{0, '\\', 255},
			Rating:  pgtype.Float4{Float32: 0.1, Valid: true},
			Version: 1,
		}
		stored := must(e.store.Bookings.Insert(e.Ctx, native.InsertBookingParams{
			State: &want.State, Nights: want.Nights, Rooms: want.Rooms, Notice: want.Notice, Grace: &want.Grace, Guests: &want.Guests,
			Floors: want.Floors, Prices: want.Prices, Total: &want.Total, Details: &want.Details, Extra: want.Extra, Address: &want.Address,
			Arrival: want.Arrival, CheckIn: want.CheckIn, MadeAt: want.MadeAt, Photo: want.Photo, Rating: want.Rating,
		}))(e.env)
		want.ID = stored.ID
		requireStored := func(got native.Booking, err error) {
			e.Helper()
			e.Must(err)
			require.Equal(e, want, got)
			require.Equal(e, want, must(e.q.GetBooking(e.Ctx, want.ID))(e.env), "sqlc reads something else")
			want.Version++
		}
		requireStored(stored, nil)
		requireStored(e.store.Bookings.Update(e.Ctx, stored))
		B := native.BookingColumns
		requireStored(e.store.Bookings.Patch(e.Ctx, want.ID, B.Nights.Is(want.Nights), B.Guests.Is(want.Guests), B.Notice.Is(want.Notice),
			B.Total.AtLeast(want.Total), B.MadeAt.Is(want.MadeAt), B.State.IsNot(nativedb.BookingStateHeld), B.Rooms.To(want.Rooms)))

		// Edits in place, inside what the row's fields point to.
		edit := func(b *native.Booking) error {
			b.Details.Wishes["view"], b.Guests[0], b.Floors[1][1], b.Rooms[0].Upper = "park", "Cy", 9, int4(4)
			b.Prices[0].Int.SetInt64(2999)
			b.Total.Int.SetInt64(5)
			return nil
		}
		e.Must(edit(&want))
		requireStored(e.store.Bookings.Modify(e.Ctx, want.ID, edit))

		// NULL for each type.
		want.Rooms, want.Floors, want.Prices, want.Extra, want.Photo = nil, nil, nil, nil, nil
		want.Arrival, want.CheckIn, want.MadeAt, want.Rating = pgtype.Date{}, pgtype.Time{}, pgtype.Timestamp{}, pgtype.Float4{}
		emptied := want
		emptied.Version--
		requireStored(e.store.Bookings.Update(e.Ctx, emptied))
		requireStored(e.store.Bookings.Patch(e.Ctx, want.ID, B.Rooms.Is(nil), B.Floors.Is(nil), B.Arrival.Is(pgtype.Date{}), B.Photo.Is(nil)))
		want.Version--

		during := native.BookingsDuringParams{Period: halfOpen(day(2), day(9)), Guests: []string{"Cy"}}
		require.Equal(e, []native.Booking{want}, must(e.store.Queries.BookingsDuring(e.Ctx, during))(e.env))
		require.Equal(e, "UPDATE 1", must(e.store.Queries.ExtendNotice(e.Ctx, pgtype.Interval{Days: 2, Valid: true}))(e.env).String())
		require.Equal(e, native.LongestNoticeRow{Notice: pgtype.Interval{Months: 1, Microseconds: 3, Valid: true}, Total: want.Total}, must(e.store.Queries.LongestNotice(e.Ctx))(e.env))
	})
}

func TestModifyLeavesAloneTheNativeColumnsThatItDidNotChange(t *testing.T) {
	onNative(t, describing(), func(e *nativeEnv) {
		e.usePool(registerAddress)
		e.Exec(e.Other, `INSERT INTO bookings (nights, notice, details, rating) VALUES ('empty', '1 day', '{"unknown to Go": 1}', 'NaN')`)
		var id pgtype.UUID
		e.Must(e.PGX.QueryRow(e.Ctx, "SELECT id FROM bookings").Scan(&id))
		must(e.store.Bookings.Modify(e.Ctx, id, func(b *native.Booking) error { b.Guests = append(b.Guests, "Ann"); return nil }))(e.env)
		require.EqualValues(e, 1, e.Int(`SELECT count(*) FROM bookings WHERE details = '{"unknown to Go": 1}' AND guests = '{Ann}'`))
	})
}

func TestKeysAndBoundsWorkWithPgxsOwnTypes(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		keys := []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("::1"), netip.MustParseAddr("127.0.0.1")}
		for _, key := range keys {
			must(e.store.Hosts.Put(e.Ctx, native.InsertHostParams{Address: key, Name: key.String()}))(e.env)
		}
		e.Must(e.store.Tx(e.Ctx, func(ctx context.Context, tx *native.Tx) error {
			for i, host := range must(tx.Hosts.LockMany(ctx, keys))(e.env) {
				require.Equal(e, native.Host{Address: keys[i], Name: keys[i].String()}, host)
			}
			return nil
		}))

		overdraw := func(till *native.Till) error { till.Coins.Count = -1; return nil }
		require.ErrorIs(e, errorOf(e.store.Tills.Modify(e.Ctx, 1, overdraw)), sqlock.ErrCondition)
		require.ErrorIs(e, errorOf(e.store.Tills.Patch(e.Ctx, 1, native.TillColumns.Coins.To(stay.Coins{Count: -1}))), sqlock.ErrCondition)
		require.EqualValues(e, 2, must(e.store.Tills.AddVisits(e.Ctx, 1, 2))(e.env))
		must(optlock.CheckRow(e.q.RelabelTillVersioned(e.Ctx, nativedb.RelabelTillVersionedParams{ID: 1, ExpectedVersion: 2})))(e.env)
	})
}

func TestCombinedCallsOnPgxsOwnTypesGiveWhatPlainOnesDo(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		e.Exec(e.Other, "INSERT INTO tills (id) VALUES (2)")
		random := rand.New(rand.NewPCG(1, 2))
		edits := []func(till *native.Till, n int32){
			func(till *native.Till, n int32) { till.Coins.Count += int64(n) },
			func(till *native.Till, n int32) { till.Visits, till.Open = pgtype.Int4{Int32: n, Valid: n != 0}, n > 0 },
			func(till *native.Till, n int32) { till.Takings = number(int64(n), -2) },
			func(till *native.Till, n int32) { till.Takings = number(int64(n), -3) }, // The server rounds it.
			func(till *native.Till, n int32) {
				till.Label = pgtype.Text{String: till.Label.String + "x", Valid: n > -2}
			},
			func(till *native.Till, n int32) {
				till.SeenAt = pgtype.Timestamptz{Time: time.Unix(int64(n), 999), Valid: true}
			},
			func(till *native.Till, n int32) { till.Hours = halfOpen(int4(n), int4(9)) },
		}
		for range 10 {
			release := harness.Occupy(e.env, e.store.Tills, 1)
			var calls []func(*native.Till) error
			var waits []func() (native.Till, error)
			for range 12 {
				edit, n := edits[random.IntN(len(edits))], random.Int32N(12)-4
				call := func(till *native.Till) error { edit(till, n); return nil }
				calls, waits = append(calls, call), append(waits, harness.Enqueue(e.Ctx, e.env, modifying(e.store.Tills, 1, call)))
			}
			release()
			for i, call := range calls {
				got, err := waits[i]()
				want, wantErr := e.store.Tills.Modify(e.Ctx, 2, call)
				got.ID, want.ID = 0, 0
				require.Equal(e, errors.Is(wantErr, sqlock.ErrCondition), err != nil, "%v", err)
				require.Equal(e, canonical(want), canonical(got))
			}
		}
	})
}

// canonical gives the takings one form, since a big.Int of one value has several.
func canonical(till native.Till) []any {
	takings, _ := till.Takings.Value()
	if takings == "0" { // pgx drops the scale of a zero that comes in binary.
		takings = "0.00"
	}
	till.Takings = pgtype.Numeric{}
	return []any{till, takings}
}

func TestAScannerThatStallsInABatchOnPgxHoldsUpOnlyItsOwnCall(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		release := harness.OccupyBriefly(e.Ctx, e.env, e.store.Tills, 1)
		add := func(till *native.Till) error { till.Coins.Count++; return nil }
		var waits []func() (native.Till, error)
		for range 3 {
			waits = append(waits, harness.Enqueue(e.Ctx, e.env, modifying(e.store.Tills, 1, add)))
		}
		stall := harness.NewGate()
		var struck atomic.Bool
		stay.OnScan.Store(new(func() {
			if !struck.Swap(true) {
				stall.Pass()
			}
		}))
		defer stay.OnScan.Store(nil)
		release()
		e.Must(errors.Join(errorOf(waits[1]()), errorOf(waits[2]())))
		stall.Open()
		require.EqualValues(e, 3, must(waits[0]())(e.env).Coins.Count)
	})
}

// A tracer records the statements that pgx reports.
type tracer struct {
	mu         sync.Mutex
	statements []string
}

func (t *tracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if word, _, _ := strings.Cut(data.SQL, " "); ctx.Value(t) != nil {
		t.statements = append(t.statements, strings.ToUpper(word))
	}
	return ctx
}

func (*tracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestThePoolsTracerSeesEveryStatementWithItsCallersContext(t *testing.T) {
	onNative(t, describing(), func(e *nativeEnv) {
		traced := new(tracer)
		e.usePool(func(config *pgxpool.Config) { config.ConnConfig.Tracer, config.MaxConns = traced, 1 })
		must(e.store.Tills.Get(e.Ctx, 1))(e.env)
		e.Must(e.store.Tx(context.WithValue(e.Ctx, traced, true), func(ctx context.Context, tx *native.Tx) error {
			return errors.Join(errorOf(tx.Tills.Lock(ctx, 1)), errorOf(tx.Exec(ctx, addNote, 1)))
		}))
		require.Equal(e, []string{"BEGIN", "SELECT", "INSERT", "COMMIT"}, traced.statements)
	})
}
