package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// fragment returns the support.Fragment literal for a claim's expressions, with commas between them.
func fragment(claim *plan.Claim, expressions ...syntax.Expression) string {
	var parts []string
	text := ""
	flush := func() {
		if text != "" {
			parts, text = append(parts, strconv.Quote(text)), ""
		}
	}
	for i, x := range expressions {
		if i > 0 {
			text += ", "
		}
		for j, name := range x.Params {
			text += x.Text[j]
			flush()
			parts = append(parts, param(claim, name))
		}
		text += x.Text[len(x.Params)]
	}
	flush()
	return "support.Fragment{" + strings.Join(parts, ", ") + "}"
}

func orderBy(claim *plan.Claim) string {
	if claim.OnePer == nil {
		return fragment(claim, claim.OrderBy...)
	}
	return fragment(claim, slices.Concat(claim.OrderBy, claim.OnePer.Ties)...)
}

// fromNow returns the support.Fragment literal for an assignment with a Shift.
func fromNow(claim *plan.Claim, label string, set plan.Assignment) string {
	return fmt.Sprintf("support.Fragment{support.FromNow{Column: %q, Micros: %d, Back: %t}}", label, claim.ParamIndex(set.To.Params[0]), set.Shift == "-")
}

func param(claim *plan.Claim, name string) string {
	m := claim.Moment(name)
	if m == nil {
		return fmt.Sprintf("support.Param(%d)", claim.ParamIndex(name))
	}
	var fields []string
	if m.Column != nil {
		fields = append(fields, fmt.Sprintf("Column: %q", m.Column.Name))
	}
	if m.Param != "" {
		fields = append(fields, fmt.Sprintf("HasParam: true, Param: %d", claim.ParamIndex(m.Param)))
	}
	if m.Sign == "-" {
		fields = append(fields, "Back: true")
	}
	if m.Stored {
		fields = append(fields, "Stored: true")
	}
	return "support.Moment{" + strings.Join(fields, ", ") + "}"
}
