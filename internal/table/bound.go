package table

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/value"
)

// A Bound is a CHECK's comparison of a column with a number.
type Bound struct {
	operator string
	number   *big.Rat
}

// Allows reports whether a value passes all of a column's Bounds.
func (s Shape) Allows(n *big.Rat) bool {
	return !slices.ContainsFunc(s.Bounds, func(b Bound) bool {
		return !strings.Contains(b.operator, [...]string{"<", "=", ">"}[n.Cmp(b.number)+1])
	})
}

var (
	// A cast to an integer would round a fraction, so that is not read.
	comparison = regexp.MustCompile(`^# (>=|>|<=|<) (?:'?(-? ?\d+(?:\.\d+)?)'?(?: ?::numeric)?|'?(-?\d+)'?(?: ?::(?:smallint|integer|bigint|numeric))+)$`)
	between    = regexp.MustCompile(`# between (\S+|- \S+) and `)
	unbracket  = strings.NewReplacer("(", " ", ")", " ")
)

// AddBounds adds the bounds in a CHECK's expression, as a server prints it. The expression may only compare a
// numeric column with numbers, joined by AND. For any other expression, AddBounds reports false and adds nothing.
func (s *Shape) AddBounds(expression, column string) bool {
	if !s.Form.Type.IsInteger() && s.Form.Type != value.Decimal || strings.Contains(expression, "#") {
		return false
	}
	// With no operator but AND, the brackets make no difference.
	words := strings.Fields(unbracket.Replace(expression))
	for i, word := range words {
		words[i] = strings.ToLower(word)
		if word == column || word == `"`+column+`"` || word == "`"+column+"`" {
			words[i] = "#"
		}
	}
	var bounds []Bound
	for _, term := range strings.Split(between.ReplaceAllString(strings.Join(words, " "), "# >= $1 and # <= "), " and ") {
		parts := comparison.FindStringSubmatch(term)
		if parts == nil {
			return false
		}
		number, _ := new(big.Rat).SetString(strings.ReplaceAll(parts[2]+parts[3], " ", ""))
		bounds = append(bounds, Bound{parts[1], number})
	}
	s.Bounds, s.AllowedUnits = append(s.Bounds, bounds...), value.AllUnits
	for _, b := range s.Bounds {
		s.AllowedUnits = s.AllowedUnits.Within(b.operator, b.number, s.Form.Scale)
	}
	return true
}
