package sqlocktest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/internal/explore/gate"
	"github.com/sqlock/sqlock/internal/explore/gate/sqlgate"
)

// A Server is where a [Scenario] runs. [OnSQL] and pgxtest.OnPool return one.
type Server[DB any] = gate.Server[DB]

// OnSQL takes the arguments of [sql.Open]. The account must be able to create a database, and on MySQL and MariaDB it needs PROCESS.
// The data of the database that the DSN names is never touched. SQLite is refused.
func OnSQL(driverName, dsn string) Server[*sql.DB] {
	return sqlgate.Server{Driver: driverName, DSN: dsn}
}

// A Scenario is some functions that may race, and the rows that they begin with. The functions need not use sqlock.
type Scenario[DB any] struct {
	Server Server[DB]
	// Schema runs once, in a new database that is dropped afterwards. Setup may be nil.
	// It runs before each schedule, on the rows that Schema left, and its rows get the same serial ids each time.
	Schema, Setup func(context.Context, DB) error
	// Actors has two to five functions, which reports call A, B and so on. Each gets a pool of
	// its own, as a process would, and has to make its stores and runners from that pool.
	Actors []func(context.Context, DB) error
	// Check is an invariant, which takes the place of the comparison with serial orders. It may be nil.
	Check func(context.Context, DB) error
	// Preemptions is how often a schedule may switch away from an actor that could go on. The default is 2.
	Preemptions int
	// MaxSchedules is the most that are run. The default is 2,000.
	MaxSchedules int
	// Replay, unless it is empty, is the only schedule to run. A [Failure] has such a text.
	Replay string
}

// A Report is what [Explore] found.
type Report struct {
	// Schedules counts those that ran, and Deadlocks those of them that had a deadlock. A deadlock is no failure by itself.
	Schedules, Deadlocks int
	// Complete is set if every schedule within the preemptions ran, and the actors always repeated themselves.
	Complete bool
	// LeftOut names the columns whose new values were not compared, because they differ between two runs of one serial order.
	LeftOut []string
	// Failure is nil unless a schedule ended wrongly.
	Failure *Failure

	gaps, remarks []string
}

// A Failure is the wrong schedule with the fewest switches.
type Failure struct {
	// Replay is for [Scenario.Replay].
	Replay string
	// Err is what Check returned, if the scenario has one.
	Err error

	story string
}

// String names the two lines to change. It then lists the statements, and the rows beside those of the nearest serial order.
func (f *Failure) String() string { return f.story }

// String has the failure, if there is one, and says what was tried and what was not.
func (r Report) String() string {
	text := fmt.Sprintf("Schedules tried: %d. With a deadlock: %d.", r.Schedules, r.Deadlocks)
	if r.Failure != nil {
		text = r.Failure.story + text
	}
	for _, gap := range r.gaps {
		text += "\nNot complete: " + gap + "."
	}
	for _, remark := range r.remarks {
		text += "\nNote: " + remark + "."
	}
	if len(r.LeftOut) > 0 {
		text += "\nNot compared in full, since they change from run to run: " + strings.Join(r.LeftOut, ", ") + "."
	}
	return text
}

// Interleave runs the actors in every order of their statements, on a real server, and fails the test if one order ends wrongly.
//
// An outcome is which actors returned nil, and the rows of all tables but sqlock's own. It is right if running the actors one
// at a time, in some order, gives it too. That order may leave out an actor that has failed with a conflict, a stale
// version, a refused lock or a duplicate key, or after a write of its own matched no row.
func Interleave[DB any](t testing.TB, scenario Scenario[DB]) {
	t.Helper()
	ctx := t.Context()
	if test, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if end, isSet := test.Deadline(); isSet { // At its timeout, go test would leave the database behind.
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadlineCause(ctx, end.Add(-min(time.Until(end)/4, 10*time.Second)), errors.New("go test's -timeout is near"))
			defer cancel()
		}
	}
	switch report, err := Explore(ctx, scenario); {
	case err != nil:
		t.Fatal(err)
	case report.Failure != nil:
		t.Errorf("\n%v", report)
	default:
		t.Log(report)
	}
}

// Explore is [Interleave] for a caller that judges the report itself. Its error is for a scenario that could not be run.
func Explore[DB any](ctx context.Context, scenario Scenario[DB]) (Report, error) {
	found, err := explore.Run(ctx, explore.Scenario[DB](scenario), explore.Patience)
	if err != nil {
		return Report{}, fmt.Errorf("sqlocktest: %w", err)
	}
	report := Report{
		Schedules: len(found.Tried), Deadlocks: found.Deadlocks, Complete: found.Complete, LeftOut: found.LeftOut,
		gaps: found.Gaps, remarks: found.Remarks,
	}
	if f := found.Failure; f != nil {
		report.Failure = &Failure{Replay: f.Replay, Err: f.Err, story: f.Story}
	}
	return report, nil
}
