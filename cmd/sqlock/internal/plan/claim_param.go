package plan

import (
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// paramMark goes around a parameter's name while an expression is edited as one text. The settings may not have it.
const paramMark = "\x00"

func marked(x syntax.Expression) string {
	text := x.Text[0]
	for i, name := range x.Params {
		text += paramMark + name + paramMark + x.Text[i+1]
	}
	return text
}

func (c *Claim) param(name string) settings.Param { return c.Settings.Params[c.ParamIndex(name)] }

// adapt edits an expression's text, so that the server takes each parameter for what it is. target is the column that it sets, or nil.
func (s *Side) adapt(c *Claim, x *syntax.Expression, target *schema.Column) (err error) {
	text := marked(*x)
	if s.Engine() == syntax.MySQL {
		if text, err = (mysqlTimes{s, c}).adapt(text, target); err != nil {
			return err
		}
	}
	if s.Engine() == syntax.SQLite {
		text, err = s.adaptToSQLite(c, *x, target)
		x.Text, x.Params = nil, nil
		for i, part := range strings.Split(text, paramMark) {
			if i%2 == 0 {
				x.Text = append(x.Text, part)
			} else {
				x.Params = append(x.Params, part)
			}
		}
		return err
	}
	parts := strings.Split(text, paramMark)
	x.Text, x.Params = parts[:1:1], nil
	for i := 1; i+1 < len(parts); i += 2 {
		var before, after string
		switch kind := c.param(parts[i]).Type; {
		case isDuration(kind) && s.Engine() == syntax.PostgreSQL:
			before, after = "(CAST(", " AS bigint) * INTERVAL '1 microsecond')"
		case isDecimal(kind) && s.Engine() == syntax.MySQL: // It is sent as a string, which MySQL would compute with as a float.
			before, after = "CAST(", " AS DECIMAL(65, 30))"
		}
		x.Text[len(x.Text)-1] += before
		x.Text, x.Params = append(x.Text, after+parts[i+1]), append(x.Params, parts[i])
	}
	return nil
}
