package plan

import (
	"regexp"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// MySQL has no type for an interval, only a syntax for adding one to a time.
var (
	beforeInterval = regexp.MustCompile(`[-+]\s*$`)
	scalesInterval = regexp.MustCompile(`(?i)^\s*([*/%^]|div\b|mod\b)`)
)

// typeParams edits an expression's text, so that the server takes each parameter for what it is.
func (c *Claim) typeParams(engine syntax.Engine, x syntax.Expression) error {
	for i, name := range x.Params {
		param := c.Settings.Params[c.ParamIndex(name)]
		var before, after string
		switch {
		case isDuration(param.Type) && engine == syntax.PostgreSQL:
			before, after = "(CAST(", " AS bigint) * INTERVAL '1 microsecond')"
		case isDuration(param.Type):
			if !beforeInterval.MatchString(x.Text[i]) || scalesInterval.MatchString(x.Text[i+1]) {
				return problem.At(param.Type.Position, "on MySQL, the duration %s can only be added to a time or taken from one", name).
					Fix("write CURRENT_TIMESTAMP(6) + sqlc.arg(%s), with no INTERVAL and no unit; to compute with it, make it an int64", name)
			}
			before, after = " INTERVAL ", " MICROSECOND"
		case isDecimal(param.Type) && engine == syntax.MySQL: // It is sent as a string, which MySQL would compute with as a float.
			before, after = "CAST(", " AS DECIMAL(65, 30))"
		}
		x.Text[i], x.Text[i+1] = x.Text[i]+before, after+x.Text[i+1]
	}
	return nil
}
