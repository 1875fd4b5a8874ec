package interleave

import (
	"database/sql"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/sqlocktest"
)

// BenchmarkExplore has two actors of three statements, on ten tables of five rows. Its rate covers
// the whole exploration: the new database, the schema, the serial orders and each reset.
func BenchmarkExplore(b *testing.B) {
	schema, setup := "", ""
	for i := range 10 {
		schema += fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, n int NOT NULL);", i)
		setup += fmt.Sprintf("INSERT INTO t%d VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0);", i)
	}
	raise := func(table, id int) string { return fmt.Sprintf("UPDATE t%d SET n = n + 1 WHERE id = %d", table, id) }
	for _, shape := range []struct {
		name   string
		actors []actor
	}{
		{"apart", []actor{statements(raise(0, 1), raise(1, 1), raise(2, 1)), statements(raise(0, 2), raise(1, 2), raise(2, 2))}},
		{"waiting", []actor{statements(raise(0, 1), raise(1, 1), raise(2, 1)), statements(raise(0, 2), raise(1, 2), raise(2, 1))}},
		{"deadlocking", []actor{statements(raise(0, 1), raise(1, 1), raise(2, 1)), statements(raise(0, 2), raise(2, 1), raise(1, 1))}},
		{"inserting", []actor{statements(raise(0, 1), raise(1, 1), "INSERT INTO t2 VALUES (6, 0)"), statements(raise(0, 2), raise(1, 2), "INSERT INTO t2 VALUES (7, 0)")}},
	} {
		for _, dialect := range scratch.Dialects {
			b.Run(shape.name+"/"+string(dialect), func(b *testing.B) {
				server := scratch.Server{Dialect: dialect, DSN: os.Getenv(scratch.Variable(dialect))}
				if dialect != sqlock.PostgreSQL {
					server = server.With("multiStatements=true")
				}
				schedules, deadlocks := 0, 0
				for b.Loop() {
					report, err := sqlocktest.Explore(b.Context(), sqlocktest.Scenario[*sql.DB]{
						Server: sqlocktest.OnSQL(server.Driver(), server.DSN), Schema: script(schema), Setup: script(setup), Actors: shape.actors, Preemptions: 6,
					})
					require.NoError(b, err)
					require.True(b, report.Complete && report.Failure == nil, "%v", report)
					schedules, deadlocks = schedules+report.Schedules, report.Deadlocks
				}
				b.ReportMetric(float64(schedules)/b.Elapsed().Seconds(), "schedules/s")
				b.ReportMetric(float64(schedules/b.N), "schedules")
				b.ReportMetric(float64(deadlocks), "deadlocks")
			})
		}
	}
}
