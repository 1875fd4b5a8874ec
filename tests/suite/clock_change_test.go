package suite

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/family"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
)

// In this zone the clocks go from 02:00 to 03:00 in spring, and from 03:00 to 02:00 in autumn.
var (
	spring = time.Date(2030, 3, 31, 1, 0, 0, 0, time.UTC)
	autumn = time.Date(2030, 10, 27, 1, 0, 0, 0, time.UTC)
)

var changingZone = fmt.Sprintf(`INSERT IGNORE INTO mysql.time_zone VALUES (9001, 'N');
	INSERT IGNORE INTO mysql.time_zone_name VALUES ('sqlock/changing', 9001);
	INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (9001, 0, 3600, 0, 'W'), (9001, 1, 7200, 1, 'S');
	INSERT IGNORE INTO mysql.time_zone_transition VALUES (9001, %d, 1), (9001, %d, 0)`, spring.Unix(), autumn.Unix())

func TestATimestampGoesByTheMomentWhereTheClocksChange(t *testing.T) {
	harness.OnOwnServers(t, harness.Only(harness.Plain, sqlock.MySQL, sqlock.MariaDB), nil, func(e *env) {
		e.Alter(readLab(e, "live/mysql/live.sql") + changingZone + "; INSERT INTO marks (id, token) VALUES (1, 'a')")
		db := e.Pool(e.Database.With("time_zone=%27sqlock%2Fchanging%27"))
		db.SetMaxOpenConns(1)
		defer e.Exec(db, "SET timestamp = DEFAULT")
		s, heldUntil := live.New(e.RunnerOn(db, retry.Config{})), live.MarkColumns.HeldUntil
		setClock := func(to time.Time) { e.Exec(db, fmt.Sprint("SET timestamp = ", to.Unix())) }
		for _, now := range []time.Time{spring.Add(-5 * time.Minute), autumn.Add(-12 * time.Minute), autumn.Add(-5 * time.Minute), autumn.Add(20 * time.Minute)} {
			for _, hold := range []func() error{
				func() error { return errorOf(s.Marks.Patch(e.Ctx, 1, heldUntil.ToNow(10*time.Minute))) },
				func() error { return errorOf(s.Marks.PatchMany(e.Ctx, []int64{1}, heldUntil.ToNow(10*time.Minute))) },
			} {
				setClock(now)
				e.Must(hold())
				require.Equal(e, now.Add(10*time.Minute).Unix(), e.Int("SELECT FLOOR(UNIX_TIMESTAMP(held_until)) FROM marks"), now)
			}
			setClock(now.Add(9 * time.Minute))
			require.ErrorIs(e, errorOf(s.Marks.Patch(e.Ctx, 1, heldUntil.BeforeNow())), sqlock.ErrCondition, now)
			setClock(now.Add(15 * time.Minute))
			require.NoError(e, errorOf(s.Marks.Patch(e.Ctx, 1, heldUntil.BeforeNow())), now)
		}

		e.AddLabTables("family")
		letters := family.New(e.RunnerOn(db, retry.Config{})).Letters
		for _, now := range []time.Time{spring.Add(-5 * time.Minute), autumn.Add(-65 * time.Minute), autumn.Add(-5 * time.Minute), autumn.Add(20 * time.Minute)} {
			e.Alter("DELETE FROM letters; INSERT INTO letters (id, thread) VALUES (1, 1)")
			setClock(now)
			require.Len(e, must(letters.ClaimAny(e.Ctx, 1, family.ClaimAnyLetterParams{Lease: 10 * time.Minute}))(e), 1)
			require.Equal(e, now.Add(10*time.Minute).Unix(), e.Int("SELECT FLOOR(UNIX_TIMESTAMP(leased_until)) FROM letters"), now)
			grace := family.ClaimAbandonedLetterParams{Grace: 5 * time.Minute}
			setClock(now.Add(14 * time.Minute))
			require.Empty(e, must(letters.ClaimAbandoned(e.Ctx, 1, grace))(e), now)
			setClock(now.Add(16 * time.Minute))
			require.Len(e, must(letters.ClaimAbandoned(e.Ctx, 1, grace))(e), 1, now)
		}

		e.InstallAll()
		e.Alter("INSERT INTO parcels (id, region, address) VALUES (1, 1, 'Elm')")
		parcels := family.New(e.RunnerOn(db, retry.Config{})).Parcels
		for _, step := range []struct{ minutes, claimed int }{{-5, 1}, {-1, 0}, {4, 0}, {6, 1}} {
			setClock(autumn.Add(time.Duration(step.minutes) * time.Minute))
			require.Len(e, must(parcels.ClaimNext(e.Ctx, 1, family.ClaimNextParcelParams{Lease: 10 * time.Minute}))(e), step.claimed, step)
		}
	})
}
