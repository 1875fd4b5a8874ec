package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// typeParams edits an expression's text, so that the server takes each parameter for what it is. target is the column that it sets, or nil.
func (s *Side) typeParams(c *Claim, x syntax.Expression, target *schema.Column) error {
	for i, name := range x.Params {
		param := c.Settings.Params[c.ParamIndex(name)]
		switch {
		case isDuration(param.Type) && s.Engine() == syntax.PostgreSQL:
			x.Text[i], x.Text[i+1] = x.Text[i]+"(CAST(", " AS bigint) * INTERVAL '1 microsecond')"+x.Text[i+1]
		case isDuration(param.Type):
			if err := s.addDuration(x, i, param, target); err != nil {
				return err
			}
		case isDecimal(param.Type) && s.Engine() == syntax.MySQL: // It is sent as a string, which MySQL would compute with as a float.
			x.Text[i], x.Text[i+1] = x.Text[i]+"CAST(", " AS DECIMAL(65, 30))"+x.Text[i+1]
		}
	}
	return nil
}

// MySQL has no type for an interval, only a syntax for adding one to a time. That adds to the session's wall clock,
// which is an hour off when the clocks change. So for a TIMESTAMP, which is a moment, sqlock counts in seconds since 1970.
const (
	nowPattern  = `(?:now|current_timestamp|localtimestamp|localtime)(?: ?\( ?\d? ?\))?`
	namePattern = "(`[^`]+`|[\\pL_][\\pL\\d_$]*)"
)

var (
	onlyNow            = regexp.MustCompile(`(?i)^` + nowPattern + ` ?([-+]) ?$`)
	comparesToNow      = regexp.MustCompile(`(?i)(^|\(|\b(?:and|or) ) ?` + namePattern + ` ?(<=|>=|<|>) ?` + nowPattern + ` ?([-+]) ?$`)
	comparesToNowAlone = regexp.MustCompile(`(?i)(^|\(|\b(?:and|or) ) ?` + namePattern + ` ?(<=|>=|<|>) ?` + nowPattern + `( ?$| ?\)| (?:and|or)\b)`)
	followsTime        = regexp.MustCompile(`(?i)(?:\b` + nowPattern + `|\butc_timestamp ?\( ?\d? ?\)|` + namePattern + `) ?[-+] ?$`)
	endsTest           = regexp.MustCompile(`(?i)^ ?($|\)|(and|or)\b)`)
	scales             = regexp.MustCompile(`(?i)^ ?([*/%^]|div\b|mod\b)`)
)

func isMoment(c *schema.Column) bool { return c != nil && c.SQL == "timestamp" }

// shiftOfNow returns the sign in a MySQL assignment of the present time plus or minus a duration to a TIMESTAMP, and otherwise "".
func (s *Side) shiftOfNow(c *Claim, set Assignment) string {
	x := set.To
	if s.Engine() != syntax.MySQL || !isMoment(set.Column) || len(x.Params) != 1 || x.Text[1] != "" || !isDuration(c.Settings.Params[c.ParamIndex(x.Params[0])].Type) {
		return ""
	}
	if match := onlyNow.FindStringSubmatch(x.Text[0]); match != nil {
		return match[1]
	}
	return ""
}

// addDuration gives MySQL's form to an expression's ith parameter.
func (s *Side) addDuration(x syntax.Expression, i int, param settings.Param, target *schema.Column) error {
	name, before, after := param.Name.Text, x.Text[i], x.Text[i+1]
	var compared *schema.Column
	if match := comparesToNow.FindStringSubmatch(before); match != nil && endsTest.MatchString(after) {
		if compared = s.Column(strings.Trim(match[2], "`")); isMoment(compared) {
			x.Text[i] = strings.TrimSuffix(before, match[0]) + match[1] + "UNIX_TIMESTAMP(" + match[2] + ") " + match[3] +
				" UNIX_TIMESTAMP() + (MICROSECOND(NOW(6)) " + match[4] + " CAST("
			x.Text[i+1] = " AS SIGNED)) * 0.000001" + after
			return nil
		}
	}
	match := followsTime.FindStringSubmatch(before)
	if match == nil || match[1] != "" && !s.isTime(match[1]) || scales.MatchString(after) {
		return problem.At(param.Type.Position, "on MySQL, the duration %s can only be added to a time or taken from one", name).
			Fix("write CURRENT_TIMESTAMP(6) + sqlc.arg(%s), with no INTERVAL and no unit; to compute with it, make it an int64", name)
	}
	if compared == nil && (isMoment(target) || slices.ContainsFunc(x.Columns, func(name string) bool { return isMoment(s.Column(name)) })) {
		return problem.At(param.Type.Position, "on MySQL, the duration %s would be an hour off beside a TIMESTAMP when the clocks change", name).
			Fix("write `COLUMN: CURRENT_TIMESTAMP(6) + sqlc.arg(%s)` in set, or `COLUMN < CURRENT_TIMESTAMP(6) - sqlc.arg(%s)` in where, which sqlock keeps right", name, name)
	}
	x.Text[i], x.Text[i+1] = before+" INTERVAL ", " MICROSECOND"+after
	return nil
}

func (s *Side) isTime(name string) bool {
	c := s.Column(strings.Trim(name, "`"))
	return c != nil && c.Class == schema.Time
}

// compareMoments edits a condition's tests of the present time against the columns that a claim sets from a duration.
// In the hour that comes twice, the wall clock would end such a lease early.
func (s *Side) compareMoments(x syntax.Expression) {
	isShifted := func(column *schema.Column) bool {
		return slices.ContainsFunc(s.Claims, func(c *Claim) bool {
			set := assignmentTo(column, c.Set)
			return set != nil && set.Shift != ""
		})
	}
	for i, text := range x.Text {
		var done strings.Builder
		for at := comparesToNowAlone.FindStringSubmatchIndex(text); at != nil; at = comparesToNowAlone.FindStringSubmatchIndex(text) {
			name, operator, end := text[at[4]:at[5]], text[at[6]:at[7]], at[8]
			if isShifted(s.Column(strings.Trim(name, "`"))) {
				done.WriteString(text[:at[4]] + "UNIX_TIMESTAMP(" + name + ") " + operator + " UNIX_TIMESTAMP() + MICROSECOND(NOW(6)) * 0.000001")
			} else {
				done.WriteString(text[:end])
			}
			text = text[end:]
		}
		x.Text[i] = done.String() + text
	}
}
