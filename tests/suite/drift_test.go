package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
)

// A drift is migrations that take the tables of live.yaml ahead of their generated code and behind it, beside callers.
type drift struct {
	*env
	store *live.Store
	// rounds counts the calls that each caller has finished. added is what they were told they added, in hundredths.
	rounds, added, refused atomic.Int64
}

// migrations returns pairs of a migration and its way back. None of them changes a stored value.
func (d *drift) migrations() [][2]string {
	e := d.env
	pair := func(table, column, changed, described string) [2]string {
		return [2]string{retype(e, table, column, changed), retype(e, table, column, described)}
	}
	all := [][2]string{
		pair("meters", "amount", "decimal(10, 2)", "decimal(12, 4)"),
		pair("meters", "amount", "decimal(20, 8)", "decimal(12, 4)"),
		pair("meters", "level", e.Pick("real", "float"), "double precision"),
		pair("meters", "note", "text", "varchar(20)"),
		pair("meters", "version", "integer", "bigint"),
		pair("tariffs", "rate", "decimal(14, 4)", "decimal(12, 2)"),
		{"ALTER TABLE meters ADD extra int", "ALTER TABLE meters DROP extra"},
		{"ALTER TABLE meters DROP " + e.Pick("CONSTRAINT meters_pkey", "PRIMARY KEY"), "ALTER TABLE meters ADD PRIMARY KEY (id)"},
		{e.Pick("CREATE TRIGGER stamp BEFORE UPDATE ON meters FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
			"CREATE TRIGGER stamp BEFORE UPDATE ON meters FOR EACH ROW SET NEW.note = NEW.note"), "DROP TRIGGER stamp" + e.Pick(" ON meters", "")},
	}
	if !e.Postgres() {
		all = append(all, [2]string{"ALTER TABLE tariffs ENGINE = MyISAM", "ALTER TABLE tariffs ENGINE = InnoDB"})
	}
	return all
}

// call makes one random call, and returns an error only if that was wrong.
func (d *drift) call(random *rand.Rand) error {
	s, ctx, note := d.store, d.Ctx, fmt.Sprint(random.IntN(1000))
	var err error
	switch random.IntN(6) {
	case 0:
		if _, err = s.Meters.AddAmount(ctx, 1, "0.01"); err == nil {
			d.added.Add(1)
		}
	case 1:
		_, err = s.Meters.Modify(ctx, 1, func(m *live.Meter) error { m.Note = note; return nil })
	case 2:
		err = s.Tx(ctx, func(ctx context.Context, tx *live.Tx) error {
			meter, err := tx.Meters.Lock(ctx, 1)
			if meter.Note = note; err == nil {
				_, err = tx.Meters.Update(ctx, meter)
			}
			return err
		})
	case 3:
		_, err = s.Meters.Patch(ctx, 1, live.MeterColumns.Note.To(note))
	case 4:
		var meter live.Meter
		if meter, err = s.Meters.Get(ctx, 1); err == nil && (meter.Level != 1.5 || meter.Taken.Nanosecond() != 750_000_000) {
			return fmt.Errorf("Get gave %+v", meter)
		}
	default:
		var tariff live.Tariff
		if tariff, err = s.Tariffs.Get(ctx, "1.25"); err == nil && tariff.Note != "kept" {
			return fmt.Errorf("Get gave %+v", tariff)
		}
	}
	if errors.Is(err, sqlock.ErrCommitUnknown) {
		return err
	} else if err != nil {
		d.refused.Add(1)
	}
	return nil
}

func TestUnderRandomMigrationsEveryCallIsRightOrRefused(t *testing.T) {
	onLiveTables(t, harness.Direct(harness.Plain), func(e *env, s *live.Store) {
		const seed, callers = 23, 6
		// This column is ahead of the generated code all along.
		e.Alter(retype(e, "meters", "taken", e.Pick("timestamp(6)", "datetime(6)")) +
			"; UPDATE meters SET taken = '2030-05-01 23:59:59.75'; INSERT INTO tariffs VALUES (1.25, 'kept'), (1.3, 'other')")
		const unnamed = "taken, due, level, share, terms, notice"
		before, d := stored(e, unnamed, "meters"), &drift{env: e, store: s}
		var over atomic.Bool
		wait := harness.Go(func() error {
			return errors.Join(harness.Together(callers, func(i int) (err error) {
				for random := rand.New(rand.NewPCG(seed, uint64(i))); !over.Load(); d.rounds.Add(1) {
					err = cmp.Or(err, d.call(random))
				}
				return err
			})...)
		})
		defer over.Store(true)
		random, migrations := rand.New(rand.NewPCG(seed, callers)), d.migrations()
		for _, i := range random.Perm(len(migrations)) {
			for _, migration := range migrations[i] {
				e.Alter(migration)
				goal := d.rounds.Load() + 20 + random.Int64N(60)
				e.Await("the callers have gone on", func() bool { return d.rounds.Load() >= goal })
				require.Equal(e, before, stored(e, unnamed, "meters"), migration)
			}
		}
		over.Store(true)
		e.Must(wait())
		require.Equal(e, 1000+d.added.Load(), e.Int("SELECT ROUND(100 * amount) FROM meters"))
		require.Positive(e, d.added.Load())
		e.Logf("%d calls, of which %d were refused", d.rounds.Load(), d.refused.Load())
	})
}
