package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/people"
)

func newPerson(email string) people.InsertPersonParams {
	return people.InsertPersonParams{ID: uuid.New(), Team: 1, Email: email}
}

func TestAKeyThatIsUniqueInLowerCaseTakesAnySpelling(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.AddLabTables("people")
		s, P := people.New(e.Runner), people.PersonColumns
		key := func(email string) people.PersonEmailKey { return people.PersonEmailKey{Team: 1, Email: email} }
		spellings := []string{"Éva@x", "ÉVA@X", "ÉvA@x", "Éva@X"}
		e.Must(errors.Join(harness.Together(len(spellings), func(i int) error {
			return errorOf(s.People.ByEmail.Put(e.Ctx, newPerson(spellings[i]), P.Visits.Add(1)))
		})...))
		eva, created, err := s.People.ByEmail.GetOrInsert(e.Ctx, newPerson("ÉVa@x"))
		require.Equal(e, []any{nil, false, int64(3)}, []any{err, created, eva.Visits})
		require.Equal(e, eva.Email, must(s.People.ByEmail.Put(e.Ctx, newPerson("ÉVa@x")))(e).Email, "the key keeps its spelling")

		bob := must(s.People.Insert(e.Ctx, newPerson("bob@x")))(e)
		e.Must(s.Tx(e.Ctx, func(ctx context.Context, tx *people.Tx) error {
			both := must(tx.People.ByEmail.LockMany(ctx, []people.PersonEmailKey{key("BOB@x"), key("ÉVa@x"), key("bob@x")}))(e)
			require.Equal(e, []uuid.UUID{bob.ID, eva.ID, bob.ID}, []uuid.UUID{both[0].ID, both[1].ID, both[2].ID})
			return tx.People.ByEmail.DeleteByKey(ctx, key("Bob@X"))
		}))
		require.ErrorIs(e, errorOf(s.People.ByEmail.Get(e.Ctx, key("bob@x"))), sqlock.ErrNotFound)

		if e.Postgres() { // The plain index would let two spellings name two rows.
			e.Alter("DROP INDEX people_email")
			require.ErrorContains(e, errorOf(people.New(e.RunnerOn(e.DB, retry.Config{})).People.ByEmail.Get(e.Ctx, key("bob@x"))), "is not unique on the server")
		}
	})
}

func TestAUUIDIsStoredAsItsSixteenBytes(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.AddLabTables("people")
		s, P := people.New(e.Runner), people.PersonColumns
		id := uuid.MustParse("00112233-4455-6677-8899-aabbccddee00")
		mentor := uuid.NullUUID{UUID: id, Valid: true}
		first := must(s.People.Insert(e.Ctx, people.InsertPersonParams{ID: id, Email: "a"}))(e)
		require.Equal(e, []string{"00112233445566778899AABBCCDDEE00"}, harness.Column[string](e, e.Other, "SELECT HEX(id) FROM people"))
		require.Equal(e, people.Person{ID: id, Email: "a", Version: 1}, first)

		second := must(s.People.Insert(e.Ctx, newPerson("b")))(e)
		require.Len(e, must(s.People.PatchMany(e.Ctx, []uuid.UUID{second.ID, id}, P.Mentor.To(mentor)))(e), 2)
		e.Must(errors.Join(harness.Together(8, func(int) error {
			return errorOf(s.People.Modify(e.Ctx, id, func(p *people.Person) error { p.Visits++; return nil }))
		})...))
		last := must(s.People.Patch(e.Ctx, id, P.Mentor.Is(mentor), P.Mentor.To(uuid.NullUUID{})))(e)
		require.Equal(e, people.Person{ID: id, Email: "a", Visits: 8, Version: 11}, last)
	})
}
