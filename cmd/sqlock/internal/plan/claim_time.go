package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// MySQL has no type for an interval, only a syntax for adding one to a time. That adds to the session's wall clock,
// which is an hour off when the clocks change. So for a TIMESTAMP, which is a moment, sqlock counts in seconds since 1970.

const (
	nowPattern    = `(?:now|current_timestamp|localtimestamp|localtime)\b(?: ?\( ?\d? ?\))?`
	namePattern   = "(?:`[^`]+`|[\\pL_][\\pL\\d_$]*)"
	columnPattern = `(?P<column>(?:` + namePattern + `\.){0,2}` + namePattern + `)`
	paramPattern  = `\x00(?P<param>[^\x00]+)\x00`
	// timePattern is the present time, with or without a duration.
	timePattern = nowPattern + `(?: ?(?P<sign>[-+]) ?` + paramPattern + `)?`
)

// comparison matches a whole test, between the words or marks that begin and end one.
func comparison(left, right string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|\(|\b(?:and|or|not|when) ) ?(?P<test>` + left + ` ?(?P<operator><=|>=|<|>) ?` + right + `)(?: ?$| ?\)| (?:and|or|then)\b)`)
}

var (
	columnToTime, timeToColumn = comparison(columnPattern, timePattern), comparison(timePattern, columnPattern)

	onlyShift   = regexp.MustCompile(`(?i)^` + nowPattern + ` ?(?P<sign>[-+]) ?` + paramPattern + `$`)
	anyNow      = regexp.MustCompile(`(?i)\b(?:` + nowPattern + `|utc_timestamp\b)`)
	anyColumn   = regexp.MustCompile(`(?i)` + columnPattern + `(?P<nullTest> is (?:not )?null\b)?`)
	addsToTerm  = regexp.MustCompile(`(?i)(?:\b` + nowPattern + `|\)|` + paramPattern + `|` + columnPattern + `) ?[-+] ?$`)
	scales      = regexp.MustCompile(`(?i)^ ?([*/%^]|div\b|mod\b)`)
	mirrorImage = strings.NewReplacer("<", ">", ">", "<")
)

func part(pattern *regexp.Regexp, match []string, name string) string {
	return match[pattern.SubexpIndex(name)]
}

func isMoment(c *schema.Column) bool { return c != nil && c.SQL == "timestamp" }

// shiftOfNow returns the sign in a MySQL assignment of the present time plus or minus a duration to a TIMESTAMP, and otherwise "".
func (s *Side) shiftOfNow(c *Claim, set Assignment) string {
	match := onlyShift.FindStringSubmatch(marked(set.To))
	if s.Engine() != syntax.MySQL || !isMoment(set.Column) || match == nil || !isDuration(c.param(part(onlyShift, match, "param")).Type) {
		return ""
	}
	return part(onlyShift, match, "sign")
}

// mysqlTimes gives MySQL's form to the durations in one of a claim's expressions.
type mysqlTimes struct {
	*Side
	claim *Claim
}

// named returns the column for a name that may be quoted or qualified, or nil.
func (m mysqlTimes) named(name string) *schema.Column {
	if quoted, ok := strings.CutSuffix(name, "`"); ok {
		return m.Column(quoted[strings.LastIndex(quoted, "`")+1:])
	}
	return m.Column(name[strings.LastIndex(name, ".")+1:])
}

// isShifted reports whether some claim sets a TIMESTAMP from a duration. In the hour that comes twice, the wall clock would end such a lease early.
func (m mysqlTimes) isShifted(column *schema.Column) bool {
	return slices.ContainsFunc(m.Claims, func(c *Claim) bool {
		set := assignmentTo(column, c.Set)
		return set != nil && set.Shift != ""
	})
}

// testMark stands for a test that has its final form, while the rest of the text is looked at.
const testMark = "\x01"

func (m mysqlTimes) adapt(text string, target *schema.Column) (string, error) {
	var tests []string
	for {
		pattern := columnToTime
		at := pattern.FindStringSubmatchIndex(text)
		if other := timeToColumn.FindStringSubmatchIndex(text); at == nil || other != nil && other[0] < at[0] {
			pattern, at = timeToColumn, other
		}
		if at == nil {
			break
		}
		test, err := m.compare(pattern, pattern.FindStringSubmatch(text))
		if err != nil {
			return "", err
		}
		place := 2 * pattern.SubexpIndex("test")
		text, tests = text[:at[place]]+testMark+text[at[place+1]:], append(tests, test)
	}
	text, err := m.addIntervals(text, target)
	for _, test := range tests {
		text = strings.Replace(text, testMark, test, 1)
	}
	return text, err
}

// compare returns a test of a column against the present time.
func (m mysqlTimes) compare(pattern *regexp.Regexp, match []string) (string, error) {
	test, name, operator, param := part(pattern, match, "test"), part(pattern, match, "column"), part(pattern, match, "operator"), part(pattern, match, "param")
	column, hasDuration := m.named(name), param != "" && isDuration(m.claim.param(param).Type)
	switch {
	case hasDuration && (column == nil || column.Class != schema.Time):
		return "", m.notATime(param)
	case hasDuration && !isMoment(column):
		return strings.Replace(test, paramMark+param+paramMark, " INTERVAL "+paramMark+param+paramMark+" MICROSECOND", 1), nil
	case !hasDuration && (param != "" || !m.isShifted(column)):
		return test, nil
	case pattern == timeToColumn:
		operator = mirrorImage.Replace(operator)
	}
	moment := "UNIX_TIMESTAMP() + MICROSECOND(NOW(6)) * 0.000001"
	if hasDuration {
		moment += " " + part(pattern, match, "sign") + " CAST(" + paramMark + param + paramMark + " AS SIGNED) * 0.000001"
	}
	// An index serves only a test of the bare column. So it also gets a bound, which is exact unless the clocks go back within two hours.
	bound := " <= COALESCE(GREATEST(FROM_UNIXTIME(" + moment + "), FROM_UNIXTIME(" + moment + " - 7200) + INTERVAL 2 HOUR), '9999-01-01')"
	if operator[0] == '>' {
		bound = " >= COALESCE(LEAST(FROM_UNIXTIME(" + moment + "), FROM_UNIXTIME(" + moment + " + 7200) - INTERVAL 2 HOUR), '1000-01-01')"
	}
	return "(" + name + bound + " AND UNIX_TIMESTAMP(" + name + ") " + operator + " " + moment + ")", nil
}

// addIntervals takes what is left of an expression without its plain tests. There a duration can only go by the wall clock.
func (m mysqlTimes) addIntervals(text string, target *schema.Column) (string, error) {
	parts := strings.Split(text, paramMark)
	var sql string
	for i := 0; i < len(parts); i += 2 {
		sql += parts[i] + " "
	}
	hasMoment, hasTime := isMoment(target), anyNow.MatchString(sql)
	for _, match := range anyColumn.FindAllStringSubmatch(sql, -1) {
		column := m.named(part(anyColumn, match, "column"))
		if column == nil || part(anyColumn, match, "nullTest") != "" {
			continue
		}
		if hasMoment, hasTime = hasMoment || isMoment(column), hasTime || column.Class == schema.Time; m.isShifted(column) && anyNow.MatchString(sql) {
			return "", m.hourOff(m.claim.Settings.Name.Position, "the test of "+column.Name+" against the present time")
		}
	}
	done := parts[0]
	for i := 1; i+1 < len(parts); i += 2 {
		param := m.claim.param(parts[i])
		switch hasTime = hasTime || namesType(param.Type, "time.Time"); {
		case !isDuration(param.Type):
			done += paramMark + parts[i] + paramMark + parts[i+1]
		case !m.endsWithTime(done, hasTime) || scales.MatchString(parts[i+1]):
			return "", m.notATime(parts[i])
		case hasMoment:
			return "", m.hourOff(param.Type.Position, "the duration "+parts[i])
		default:
			done += " INTERVAL " + paramMark + parts[i] + paramMark + " MICROSECOND" + parts[i+1]
		}
	}
	return done, nil
}

// endsWithTime reports whether a text ends with a time and a sign. What stands in parentheses is taken for one if the expression has any.
func (m mysqlTimes) endsWithTime(text string, hasTime bool) bool {
	match := addsToTerm.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	if param := part(addsToTerm, match, "param"); param != "" {
		return m.claim.ParamIndex(param) >= 0 && namesType(m.claim.param(param).Type, "time.Time")
	}
	if column := m.named(part(addsToTerm, match, "column")); column != nil {
		return column.Class == schema.Time
	}
	return hasTime
}

func (m mysqlTimes) notATime(param string) error {
	return problem.At(m.claim.param(param).Type.Position, "on MySQL, the duration %s can only be added to a time or taken from one", param).
		Fix("write CURRENT_TIMESTAMP(6) + sqlc.arg(%s), with no INTERVAL and no unit; to compute with it, make it an int64", param)
}

func (mysqlTimes) hourOff(at problem.Position, what string) error {
	return problem.At(at, "on MySQL, %s would be an hour off beside a TIMESTAMP when the clocks change", what).
		Fix("sqlock keeps two forms right: `COLUMN: CURRENT_TIMESTAMP(6) + sqlc.arg(NAME)` in set, and " +
			"`COLUMN < CURRENT_TIMESTAMP(6)` in where, with any of < <= > >= and with or without a duration; test for NULL with OR")
}
