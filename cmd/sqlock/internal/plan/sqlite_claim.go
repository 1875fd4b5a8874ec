package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// SQLite would compare times and exact decimals as the texts that they are stored as. So in a claim each
// decimal becomes a number, and each time a Moment, for which the runtime puts a text that sorts as the time does.

// A Moment is a time in a claim on SQLite: a Column, a Param, or else the present time. With a Sign, Param is a duration to add to that.
type Moment struct {
	Column      *schema.Column
	Param, Sign string
	// Stored is set if it is all that a column is set to.
	Stored bool
}

type sqliteEdit struct {
	*Side
	claim *Claim
	code  []syntax.Token
	// params has the parameter behind each placeholder, by its offset.
	params map[int]string
	// standsForTime has the places of the columns of other types that are compared with a time.
	standsForTime map[int]bool

	out                  strings.Builder
	hasDecimal, computes bool
}

// adaptToSQLite returns an expression's marked text. target is the column that it sets, or nil.
func (s *Side) adaptToSQLite(c *Claim, x syntax.Expression, target *schema.Column) (string, error) {
	e, text := &sqliteEdit{Side: s, claim: c, params: map[int]string{}, standsForTime: map[int]bool{}}, x.Text[0]
	for i, name := range x.Params {
		e.params[len(text)] = name
		text += "? " + x.Text[i+1]
	}
	e.code = syntax.SQLite.Code(text)
	if err := e.checkTimes(target); err != nil {
		return "", err
	}
	for i := 0; i < len(e.code); {
		if i > 0 && e.code[i-1].End < e.code[i].Start {
			e.out.WriteString(" ")
		}
		taken, err := e.next(i, target)
		if err != nil {
			return "", err
		}
		i += taken
	}
	return e.finish(target)
}

// next writes what begins with the token in place i, and returns how many tokens that has.
func (e *sqliteEdit) next(i int, target *schema.Column) (taken int, _ error) {
	moment, taken := e.momentAt(i)
	if taken > 0 {
		moment.Stored = taken == len(e.code) && target != nil && target.Class == schema.Time
		e.claim.Moments = append(e.claim.Moments, moment)
		fmt.Fprintf(&e.out, "%s%s%d%[1]s", paramMark, momentPrefix, len(e.claim.Moments)-1)
		return taken, nil
	}
	t := e.code[i]
	switch name, c := e.params[t.Start], e.columnAt(i); {
	case name != "" && isDuration(e.claim.param(name).Type):
		return 0, problem.At(e.claim.param(name).Type.Position, "on SQLite, the duration %s can only be added to CURRENT_TIMESTAMP or taken from it", name).
			Fix("write it as in `leased_until < CURRENT_TIMESTAMP - sqlc.arg(%s)`", name)
	case name != "" && isDecimal(e.claim.param(name).Type):
		e.hasDecimal = true
		e.out.WriteString("CAST(" + paramMark + name + paramMark + " AS REAL)")
	case name != "":
		e.out.WriteString(paramMark + name + paramMark)
	case c != nil && c.SQL == schema.DecimalText:
		e.hasDecimal = true
		e.out.WriteString("CAST(" + t.Text + " AS REAL)")
	case e.is(i+1, ".") && strings.EqualFold(t.Name(), e.Name) && (e.standsForTime[i+2] || e.needsEdit(e.columnNamed(i+2))):
		return 2, nil // The column's edit could not stand behind its table's name.
	default:
		e.computes = e.computes || t.Is("*") || t.Is("/") || target == nil && (t.Is("+") || t.Is("-"))
		e.out.WriteString(t.Text)
	}
	return 1, nil
}

func (e *sqliteEdit) finish(target *schema.Column) (string, error) {
	setsDecimal := target != nil && target.SQL == schema.DecimalText
	switch {
	case e.computes && (e.hasDecimal || setsDecimal):
		return "", problem.At(e.claim.Settings.Name.Position, "the claim %s computes with a decimal, which SQLite would do in floats", e.claim.Settings.Name.Text).
			Fix("in where only compare decimals, and in set only add or subtract them")
	case setsDecimal:
		return fmt.Sprintf("round(%s, %d)", e.out.String(), target.Scale), nil
	}
	return e.out.String(), nil
}

func (e *sqliteEdit) is(i int, word string) bool {
	return 0 <= i && i < len(e.code) && e.code[i].Is(word)
}

func (e *sqliteEdit) needsEdit(c *schema.Column) bool {
	return c != nil && (c.Class == schema.Time || c.SQL == schema.DecimalText)
}

func (e *sqliteEdit) columnNamed(i int) *schema.Column {
	if i >= len(e.code) {
		return nil
	}
	return e.Column(e.code[i].Name())
}

// columnAt returns the table's own column that a token names, unless it is only tested for NULL.
func (e *sqliteEdit) columnAt(i int) *schema.Column {
	isOthers := e.is(i-1, ".") && i > 1 && !strings.EqualFold(e.code[i-2].Name(), e.Name)
	testsNull := e.is(i+1, "IS") && (e.is(i+2, "NULL") || e.is(i+2, "NOT") && e.is(i+3, "NULL"))
	if isOthers || testsNull || e.is(i+1, "(") || e.is(i+1, ".") {
		return nil
	}
	return e.columnNamed(i)
}

// momentAt returns the time that begins in place i, and how many tokens it has.
func (e *sqliteEdit) momentAt(i int) (_ Moment, taken int) {
	if c := e.columnAt(i); c != nil && (c.Class == schema.Time || e.standsForTime[i]) {
		return Moment{Column: c}, 1
	}
	if name := e.params[e.code[i].Start]; name != "" && namesType(e.claim.param(name).Type, "time.Time") {
		return Moment{Param: name}, 1
	}
	if taken = nowLength(e.code[i:]); taken > 0 && i+taken+1 < len(e.code) && (e.is(i+taken, "+") || e.is(i+taken, "-")) {
		if name := e.params[e.code[i+taken+1].Start]; name != "" && isDuration(e.claim.param(name).Type) {
			return Moment{Param: name, Sign: e.code[i+taken].Text}, taken + 2
		}
	}
	return Moment{}, taken
}

// nowLength counts the tokens of CURRENT_TIMESTAMP, CURRENT_TIMESTAMP(6) or now() at the start of some code.
func nowLength(code []syntax.Token) int {
	closing := slices.IndexFunc(code[:min(len(code), 4)], func(t syntax.Token) bool { return t.Is(")") })
	switch hasArguments := closing > 1 && code[1].Is("("); {
	case hasArguments && (code[0].Is("CURRENT_TIMESTAMP") || code[0].Is("now")):
		return closing + 1
	case code[0].Is("CURRENT_TIMESTAMP"):
		return 1
	}
	return 0
}

// momentPrefix begins the name under which a Moment stands among an expression's parameters.
const momentPrefix = "\x01"

// Moment returns the time that one of an expression's parameters stands for, or nil.
func (c *Claim) Moment(param string) *Moment {
	var i int
	if _, err := fmt.Sscanf(param, momentPrefix+"%d", &i); err != nil {
		return nil
	}
	return &c.Moments[i]
}

var preciseNow = regexp.MustCompile(`(?i)^(?:current_timestamp ?\( ?[1-6] ?\)|now ?\( ?[1-6]? ?\))$`)

// onWriteForSQLite gives the servers' spellings of the present time the thousandths that SQLite's clock has.
func (s *Side) onWriteForSQLite(to *syntax.Expression, at problem.Position) error {
	if s.Engine() == syntax.SQLite && preciseNow.MatchString(to.Text[0]) {
		to.Text[0] = "strftime('%Y-%m-%d %H:%M:%f', 'now')"
	}
	return s.tryOnSQLite(at, "WHERE (%s)", *to)
}

// tryClaimOnSQLite follows the edits.
func (s *Side) tryClaimOnSQLite(c *Claim) error {
	conditions := []syntax.Expression{c.Where}
	for _, set := range c.Set {
		conditions = append(conditions, set.To)
	}
	if c.OnePer != nil {
		conditions = append(conditions, c.OnePer.Unfinished)
	}
	if err := s.tryOnSQLite(c.Settings.Name.Position, "WHERE (%s)", conditions...); err != nil {
		return err
	}
	return s.tryOnSQLite(c.Settings.Name.Position, "ORDER BY %s", c.OrderBy...)
}

// tryOnSQLite has SQLite itself read expressions, since the parser also takes PostgreSQL's.
func (s *Side) tryOnSQLite(at problem.Position, clause string, expressions ...syntax.Expression) error {
	for _, x := range expressions {
		query := "SELECT 1 FROM " + s.Quoted(s.Engine()) + " " + fmt.Sprintf(clause, strings.Join(x.Text, " ? "))
		if refusal := s.Catalog.Refusal(query); refusal != "" {
			return problem.At(at, "SQLite refuses this SQL: %s", refusal).Fix("write it for each engine, as in {postgresql: SQL, sqlite: SQL}")
		}
	}
	return nil
}
