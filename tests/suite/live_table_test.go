package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
)

// onLiveTables gives a test the tables of live.yaml, with meter 1 and mark 1.
func onLiveTables(t *testing.T, targets []harness.Target, test func(e *env, s *live.Store)) {
	harness.On(t, targets, func(e *env) {
		e.Alter(readLab(e, "live/"+e.Database.Engine()+"/live.sql"))
		e.Exec(e.Other, `INSERT INTO meters VALUES (1, 'a', '2030-05-01 12:00:00', '2030-06-01', 1.5, 10, 0.12345678901234567891,
			'{"breakfast": false, "consent": {"id": 9007199254740993}}', `+e.Pick("'1 month'", "1")+", 1)")
		e.Exec(e.Other, "INSERT INTO marks (id, token, hits) VALUES (1, 'a', 100)")
		test(e, live.New(e.Runner))
	})
}

// stored returns an expression of one row as text.
func stored(e *env, expression, from string) string {
	return harness.Column[string](e, e.Other, "SELECT CONCAT("+expression+") FROM "+from)[0]
}

func retype(e *env, table, column, sqlType string) string {
	return "ALTER TABLE " + table + e.Pick(" ALTER "+column+" TYPE "+sqlType, " MODIFY "+column+" "+sqlType+" NOT NULL")
}

func TestAKeyFindsItsOwnRowAsSoonAsItsScaleHasGrown(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		must(s.Tariffs.Insert(e.Ctx, live.InsertTariffParams{Rate: "1", Note: "other"}))(e)
		require.Equal(e, "other", must(s.Tariffs.Get(e.Ctx, "1.004"))(e).Note)
		e.Alter(retype(e, "tariffs", "rate", "decimal(14, 4)"))
		e.Exec(e.Other, "INSERT INTO tariffs VALUES (1.004, 'meant')")
		e.Must(s.Tariffs.DeleteByKey(e.Ctx, "1.0040"))
		require.Equal(e, []string{"other"}, harness.Column[string](e, e.Other, "SELECT note FROM tariffs"))
	})
}

func TestUpdateKeepsColumnsThatAMigrationHasWidened(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		must(s.Meters.Get(e.Ctx, 1))(e)
		fine := e.Pick("timestamp(6)", "datetime(6)")
		e.Alter(retype(e, "meters", "taken", fine) + "; " + retype(e, "meters", "due", fine))
		e.Exec(e.Other, "UPDATE meters SET taken = '2030-05-01 23:59:59.75', due = '2030-06-01 14:30:00'")
		before := stored(e, "taken, due", "meters")
		meter := must(s.Meters.Get(e.Ctx, 1))(e)
		meter.Note = "b"
		must(s.Meters.Update(e.Ctx, meter))(e)
		require.Equal(e, before+"b", stored(e, "taken, due, note", "meters"))
	})
}

func TestACounterTakesJustTheDecimalsThatTheServerKeeps(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		must(s.Meters.AddAmount(e.Ctx, 1, "0"))(e)
		e.Alter(retype(e, "meters", "amount", "decimal(10, 2)"))
		require.ErrorContains(e, errorOf(s.Meters.AddAmount(e.Ctx, 1, "-0.004")), "more decimals")

		e.Alter(retype(e, "meters", "amount", "decimal(16, 6)"))
		e.Use(retry.Config{})
		require.Equal(e, "9.999996", must(live.New(e.Runner).Meters.AddAmount(e.Ctx, 1, "-0.000004"))(e))
	})
}

func TestAppendStoresWholeValuesOnceAColumnIsWider(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Alter("ALTER TABLE postings ALTER amount TYPE real")
		e.LimitPool(1)
		postings := books.New(e.Runner).Postings
		isStoredWhole := func() bool {
			e.Exec(e.Other, "DELETE FROM postings")
			e.Must(postings.Append(e.Ctx, books.InsertPostingParams{Amount: "1234567.89", Balance: "0"}))
			return e.Int("SELECT count(*) FROM postings WHERE amount::text = '1234567.89'") == 1
		}
		require.False(e, isStoredWhole())
		e.Alter("ALTER TABLE postings ALTER amount TYPE numeric(12, 2)")
		e.Await("the runner has seen the migration", isStoredWhole)
	})
}

func TestAStatementThatWasPreparedForNarrowerColumnsIsNotUsedAgain(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		e.LimitPool(1)
		add := func(id int64) live.Meter {
			at := time.Date(2030, 5, 1, 14, 30, 15, 0, time.UTC)
			return must(s.Meters.Insert(e.Ctx, live.InsertMeterParams{ID: id, Taken: at, Due: at, Level: 1234567.891}))(e)
		}
		e.Alter(retype(e, "meters", "taken", "date") + "; " + retype(e, "meters", "level", e.Pick("real", "float")))
		require.Zero(e, add(2).Taken.Hour())
		e.Alter(retype(e, "meters", "taken", e.Pick("timestamp(0)", "datetime")) + "; " + retype(e, "meters", "level", "double precision"))
		id := int64(2)
		e.Await("the runner has seen the migration", func() bool { id++; return add(id).Taken.Hour() == 14 })
		require.Equal(e, 1234567.891, add(id+1).Level)
	})
}

func TestAKeyThatIsNotUniqueOnTheServerChangesNoRow(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		// In a transaction, since a write that commits by itself can only report what it has done.
		writes := func(s *live.Store, cause string) {
			for name, write := range map[string]func(ctx context.Context) error{
				"Modify": func(ctx context.Context) error {
					return errorOf(s.Marks.Modify(ctx, 1, func(m *live.Mark) error { m.Hits--; return nil }))
				},
				"Add":    func(ctx context.Context) error { return errorOf(s.Marks.AddHits(ctx, 1, 5)) },
				"Delete": func(ctx context.Context) error { return s.Marks.DeleteByKey(ctx, 1) },
			} {
				require.ErrorContains(e, s.Tx(e.Ctx, func(ctx context.Context, _ *live.Tx) error { return write(ctx) }), cause, name)
				require.Equal(e, "2 107", stored(e, "count(*), ' ', sum(hits)", "marks"), name)
			}
		}
		must(s.Marks.Get(e.Ctx, 1))(e)
		e.Alter("ALTER TABLE marks DROP " + e.Pick("CONSTRAINT marks_pkey", "PRIMARY KEY") + "; INSERT INTO marks (id, token, hits) VALUES (1, 'b', 7)")
		writes(s, "is not unique on the server")
		e.Use(retry.Config{})
		s = live.New(e.Runner)
		writes(s, "the key (id) is not unique on the server")
		require.ErrorContains(e, errorOf(s.Marks.AddHits(e.Ctx, 1, 5)), "the key (id)")
	})
}

func TestAFurtherKeyThatIsNotUniqueRefusesOnlyItsOwnCalls(t *testing.T) {
	onLiveTables(t, harness.Plain, func(e *env, s *live.Store) {
		e.Alter("ALTER TABLE marks DROP " + e.Pick("CONSTRAINT", "INDEX") + " marks_token")
		require.ErrorContains(e, s.Marks.ByToken.DeleteByKey(e.Ctx, "a"), "the key (token) is not unique")
		require.EqualValues(e, 101, must(s.Marks.AddHits(e.Ctx, 1, 1))(e))
	})
}

func TestAKeyThatAnHeirRepeatsChangesNoRow(t *testing.T) {
	onLiveTables(t, harness.Only(harness.All, sqlock.PostgreSQL), func(e *env, s *live.Store) {
		e.Alter("CREATE TABLE old_marks () INHERITS (marks); UPDATE marks SET hits = 0; INSERT INTO old_marks (id, token) VALUES (1, 'b')")
		for range 2 { // The second time, a write could do without a transaction.
			require.ErrorContains(e, errorOf(s.Marks.AddHits(e.Ctx, 1, 5)), "not unique")
			require.ErrorContains(e, errorOf(s.Marks.ClaimUnseen(e.Ctx, 1)), "not unique")
			require.ErrorContains(e, errorOf(s.Marks.PatchMany(e.Ctx, []int64{1}, live.MarkColumns.Hits.Add(1))), "not unique")
		}
		require.Zero(e, e.Int("SELECT sum(hits) FROM marks"))
	})
}

func TestATableThatCannotRollBackIsRefused(t *testing.T) {
	onLiveTables(t, mysqlTargets, func(e *env, s *live.Store) {
		e.Alter("ALTER TABLE marks ENGINE = MyISAM")
		require.ErrorContains(e, errorOf(s.Marks.AddHits(e.Ctx, 1, 5)), "uses MyISAM, which cannot roll back")
		s = live.New(e.RunnerOn(e.Pool(e.Front.With("sql_mode=ANSI")), retry.Config{}))
		require.ErrorContains(e, errorOf(s.Marks.AddHits(e.Ctx, 1, 5)), "which cannot roll back")
		require.EqualValues(e, 100, e.Int("SELECT hits FROM marks"))
	})
}

func TestARepositorysErrorShowsNoValue(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		const secret = "private"
		must(s.Marks.Insert(e.Ctx, live.InsertMarkParams{ID: 2, Token: secret}))(e)
		duplicate := errorOf(s.Marks.Insert(e.Ctx, live.InsertMarkParams{ID: 3, Token: secret}))
		require.ErrorIs(e, duplicate, sqlock.ErrExists)
		require.Regexp(e, `marks: .*((23505|1062).*marks_token|UNIQUE.*marks.token)`, duplicate.Error())
		swallowed := s.Tx(e.Ctx, func(ctx context.Context, tx *live.Tx) error {
			_, _ = tx.Marks.Patch(ctx, 1, live.MarkColumns.Token.To(secret))
			return nil
		})
		for _, err := range []error{duplicate, swallowed, errorOf(s.Tariffs.Insert(e.Ctx, live.InsertTariffParams{Rate: secret}))} {
			require.NotContains(e, err.Error(), secret)
		}
	})
}

func TestARepositorysErrorKeepsTheWordsAfterAnApostrophe(t *testing.T) {
	onLiveTables(t, innoDBTargets, func(e *env, s *live.Store) {
		e.Alter("CREATE TRIGGER uneven BEFORE INSERT ON marks FOR EACH ROW INSERT INTO audits VALUES ('a')")
		require.ErrorContains(e, errorOf(s.Marks.Insert(e.Ctx, live.InsertMarkParams{ID: 2, Token: "b"})), "Column count doesn't match value count at row (1136)")
	})
}

func TestAnOverlapIsErrExists(t *testing.T) {
	onLiveTables(t, harness.Only(harness.All, sqlock.PostgreSQL), func(e *env, s *live.Store) {
		e.Alter("ALTER TABLE marks ADD CONSTRAINT apart EXCLUDE USING gist (int8range(id, id + 5) WITH &&)")
		for _, err := range []error{
			errorOf(s.Marks.Insert(e.Ctx, live.InsertMarkParams{ID: 2, Token: "b"})), errorOf(s.Marks.Put(e.Ctx, live.InsertMarkParams{ID: 2, Token: "b"})),
		} {
			var exists *sqlock.ExistsError
			require.ErrorAs(e, err, &exists)
			require.Equal(e, "apart", exists.Constraint)
		}
	})
}

func TestInsertManyIsSplitToFitASmallPacket(t *testing.T) {
	harness.OnOwnServers(t, harness.Only(harness.Plain, sqlock.MySQL, sqlock.MariaDB), []string{"--max-allowed-packet=1M"}, func(e *env) {
		rows := make([]lab.InsertBlobParams, 1000)
		for i := range rows {
			rows[i] = lab.InsertBlobParams{ID: fmt.Append(nil, i), Body: make([]byte, 2000)}
		}
		require.Len(e, must(e.Lab.Blobs.InsertMany(e.Ctx, rows))(e), len(rows))
	})
}

func TestAKeyThatAnotherKindOfIndexKeepsUniqueWorks(t *testing.T) {
	onLiveTables(t, harness.Only(harness.Plain, sqlock.PostgreSQL, sqlock.MariaDB), func(e *env, _ *live.Store) {
		ways := []string{
			"CREATE UNIQUE INDEX ON slugs (lower(slug))", "CREATE UNIQUE INDEX ON slugs (slug) WHERE slug IS NOT NULL", "ALTER TABLE slugs ADD EXCLUDE (slug WITH =)",
		}
		if !e.Postgres() {
			ways = []string{`ALTER TABLE slugs ADD PRIMARY KEY (slug), ADD since timestamp(6) AS ROW START, ADD till timestamp(6) AS ROW END,
				ADD PERIOD FOR SYSTEM_TIME (since, till), ADD SYSTEM VERSIONING`}
		}
		for _, way := range ways {
			e.Alter("DROP TABLE slugs; CREATE TABLE slugs (slug varchar(20) NOT NULL, owner varchar(20) NOT NULL DEFAULT ''); " + way)
			s := live.New(e.RunnerOn(e.DB, retry.Config{}))
			must(s.Slugs.Insert(e.Ctx, live.InsertSlugParams{Slug: "a"}))(e)
			require.Equal(e, "b", must(s.Slugs.Patch(e.Ctx, "a", live.SlugColumns.Owner.To("b")))(e).Owner, way)
		}
	})
}

func TestTenantsThatCannotBeToldApartKeepTheirOwnColumnTypes(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		tenants := []harness.Tenant{e.NewTenant("behind"), e.NewTenant("ahead")}
		for i, tenant := range tenants {
			e.Alter(fmt.Sprintf(`CREATE TABLE %[1]s.tariffs (rate decimal(12, %d) PRIMARY KEY, note varchar(20) NOT NULL);
				INSERT INTO %[1]s.tariffs VALUES (1, 'rounded')`, tenant.Name, 2+2*i))
		}
		e.Alter("INSERT INTO " + tenants[1].Name + ".tariffs VALUES (1.004, 'exact')")
		s := live.New(e.RunnerOn(e.DB, retry.Config{Begin: e.BeginAsTenant}))
		e.Must(errors.Join(harness.Together(8, func(i int) error {
			for range 10 {
				tariff, err := s.Tariffs.Get(tenants[i%2].Ctx, "1.004")
				if err != nil || tariff.Note != []string{"rounded", "exact"}[i%2] {
					return errors.Join(err, fmt.Errorf("got %+v", tariff))
				}
			}
			return nil
		})...))
	})
}

func TestATableWhoseDefinitionIsHiddenStillHasTheServersTypes(t *testing.T) {
	harness.NeedsMoreRights(t)
	onLiveTables(t, mysqlTargets, func(e *env, s *live.Store) {
		e.Alter(retype(e, "meters", "taken", "datetime(6)") + "; UPDATE meters SET taken = '2030-05-01 23:59:59.75'")
		keepsTheFraction := func(s *live.Store) {
			e.Must(s.Tx(e.Ctx, func(ctx context.Context, tx *live.Tx) error {
				meter := must(tx.Meters.Get(ctx, 1))(e)
				meter.Note += "b"
				return errorOf(tx.Meters.Update(ctx, meter))
			}))
			require.Equal(e, "2030-05-01 23:59:59.750000", stored(e, "taken", "meters"))
		}
		account := e.RowsOnlyAccount()
		user := must(mysql.ParseDSN(account.DSN))(e).User
		const columns = "(id, note, taken, due, level, amount, share, terms, notice, version)"
		e.Alter("REVOKE ALL PRIVILEGES, GRANT OPTION FROM " + user + "; GRANT SELECT " + columns + ", UPDATE " + columns + " ON meters TO " + user +
			"; GRANT DELETE ON slugs TO " + user)
		keepsTheFraction(live.New(e.RunnerOn(e.Pool(account), retry.Config{})))

		e.Alter("RENAME TABLE meters TO all_meters; CREATE VIEW meters AS SELECT * FROM all_meters")
		keepsTheFraction(s)
	})
}

func TestAViewTakesInsertsPutsAndClaimsAsItsTableDoes(t *testing.T) {
	onLiveTables(t, mysqlTargets, func(e *env, s *live.Store) {
		e.Alter(`ALTER TABLE slugs ALTER owner SET DEFAULT 'current_team'; UPDATE marks SET created_at = '2001-06-01';
			RENAME TABLE slugs TO all_slugs, marks TO all_marks; CREATE VIEW slugs AS SELECT * FROM all_slugs; CREATE VIEW marks AS SELECT * FROM all_marks`)
		must(s.Slugs.Insert(e.Ctx, live.InsertSlugParams{Slug: "a"}))(e)
		e.Exec(e.Other, "UPDATE slugs SET owner = 'another'")
		require.Equal(e, "current_team", must(s.Slugs.Put(e.Ctx, live.InsertSlugParams{Slug: "a"}))(e).Owner)
		require.Equal(e, 2001, must(s.Marks.Put(e.Ctx, live.InsertMarkParams{ID: 1, Token: "b"}))(e).CreatedAt.Year())
		require.Len(e, must(s.Marks.ClaimUnseen(e.Ctx, 1))(e), 1)
	})
}
