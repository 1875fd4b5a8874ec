package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
)

// A clubEnv also has the tables of tests/lab/club.yaml.
type clubEnv struct {
	*env
	*club.Store
}

var (
	member = club.MemberColumns
	seat   = club.SeatColumns
)

func readLab(e *env, path string) string {
	return string(must(os.ReadFile(filepath.Join(must(scratch.Root())(e), "tests/lab", path)))(e))
}

func inClub(t *testing.T, targets []harness.Target, test func(c *clubEnv, e *env)) {
	harness.On(t, targets, func(e *env) {
		e.Alter(readLab(e, "club/"+e.Database.Engine()+"/club.sql"))
		test(&clubEnv{e, club.New(e.Runner)}, e)
	})
}

// use replaces the runner.
func (c *clubEnv) use(config retry.Config) {
	c.Use(config)
	c.Store = club.New(c.Runner)
}

func emailOf(n int) string { return fmt.Sprintf("m%d@example.com", n) }

func newMember(n int) club.InsertMemberParams {
	return club.InsertMemberParams{Email: emailOf(n), Club: 1, Badge: int32(n)}
}

// join adds members with the ids 1 to n, whose emails sort the other way round.
func (c *clubEnv) join(n int) {
	for id := 1; id <= n; id++ {
		params := newMember(n + 1 - id)
		params.ID = new(int64(id))
		must(c.Members.Insert(c.Ctx, params))(c.env)
	}
}

func (c *clubEnv) member(id int64) club.Member { return must(c.Members.Get(c.Ctx, id))(c.env) }

func (c *clubEnv) addSeats(ids ...int64) {
	for _, id := range ids {
		must(c.Seats.Insert(c.Ctx, club.InsertSeatParams{ID: id}))(c.env)
	}
}
