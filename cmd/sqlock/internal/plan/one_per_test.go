package plan

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// firstClaim resolves a queue's claims, in which GROUPS stands for a one_per.
func firstClaim(t *testing.T, engine syntax.Engine, claims string) (*Claim, error) {
	t.Helper()
	ddl := "CREATE TABLE q (id int PRIMARY KEY, g int NOT NULL, flags bit(4) NOT NULL, state varchar(9) NOT NULL, n int, due date, lease timestamp NULL)"
	catalog, err := schema.Replay(engine, []*source.File{source.New("s.sql", ddl)})
	if err != nil {
		t.Fatal(err)
	}
	claims = strings.ReplaceAll(claims, "GROUPS", `one_per: {group: g, unfinished: "state <> 'done'"}`)
	project, err := settings.Parse(source.New("sqlc.yaml", "version: '2'\nsql: [{engine: mysql, schema: s, queries: q}]\noptions: {sqlock: {out: o, tables: {q: {claims: {"+claims+"}}}}}"))
	if err != nil {
		t.Fatal(err)
	}
	tables, err := Tables(project, []Source{{Entry: &settings.Entry{Engine: engine}, Catalog: catalog}})
	if err != nil {
		return nil, err
	}
	return tables[0].Sides[0].Claims[0], nil
}

func TestARowIsFreeIfItPassesTheTestsThatClaimsMakeFail(t *testing.T) {
	const next = `a: {where: "state = 'ready' AND due <= now()", set: {state: "'sending'", lease: now()}, GROUPS}`
	for claims, want := range map[string]string{
		next: "(state = 'ready')",
		next + `, b: {where: "state = 'sending' AND lease < now() AND n < 5", set: {state: "'again'"}, GROUPS}`: "(state = 'ready') OR (state = 'sending') AND (lease < now())",
		`a: {where: "due <= now() AND lease < now()", set: {lease: now()}, GROUPS}, plain: {set: {due: now()}}`: "(lease < now())",
		`a: {where: "n IS NULL AND due <= now()", set: {n: 1, due: now()}, GROUPS}`:                             "(n IS NULL)",
		`a: {where: "n < 5", set: {n: n + 1}, GROUPS}`:                                                          "still passes",
		`a: {one_per: {group: flags, unfinished: "true"}}`:                                                      "cannot name a group",
	} {
		c, err := firstClaim(t, syntax.PostgreSQL, claims)
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && (c.OnePer.Free == nil || c.OnePer.Free.Text[0] != want) {
			t.Errorf("%s: got %+v, %v; want %s", claims, c, err, want)
		}
	}
}

func TestMySQLsTimesGoByTheMomentOrAreRefused(t *testing.T) {
	const moment, hourOff, noTime = "UNIX_TIMESTAMP(", "an hour off", "can only be added to a time"
	for where, want := range map[string]string{
		"lease < NOW(6)": moment + "lease) < ",
		"lease IS NULL OR q.`lease` <= current_timestamp": moment + "q.`lease`) <= ",
		"NOW() - sqlc.arg(d) > lease AND n = 1":           moment + "lease) < ",
		"due < NOW() AND (lease > NOW() + sqlc.arg(d))":   "due < NOW() AND ((lease >= COALESCE(LEAST(",
		"due < NOW() - sqlc.arg(d) AND lease IS NULL":     "due < NOW() -  INTERVAL ? MICROSECOND",
		"due < sqlc.arg(t) + sqlc.arg(d)":                 "due < ? +  INTERVAL ? MICROSECOND",
		"COALESCE(due, NOW()) + sqlc.arg(d) < NOW()":      " INTERVAL ? MICROSECOND < NOW()",
		"COALESCE(lease, '2000-01-01') < NOW()":           hourOff,
		"NOW() BETWEEN due AND lease":                     hourOff,
		"lease + sqlc.arg(d) < sqlc.arg(t)":               hourOff,
		"n < NOW() + sqlc.arg(d)":                         noTime,
		"n < (n + 1) + sqlc.arg(d)":                       noTime,
		"due < NOW() + -sqlc.arg(d)":                      noTime,
	} {
		var got string
		if c, err := firstClaim(t, syntax.MySQL, `a: {where: "`+where+`", set: {lease: NOW() + sqlc.arg(d)}, params: {d: duration, t: time.Time}}`); err != nil {
			got = err.Error()
		} else {
			got = strings.Join(c.Where.Text, "?")
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, without %s", where, got, want)
		}
	}
}
