package table

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/value"
)

const (
	// maxTerms keeps a sum within an int64, and maxTokens the parser's backtracking quick.
	maxTerms, maxTokens = 8, 256
	// freeScale is the number of decimals that a Check allows for in a column with no scale.
	freeScale = 6
)

var (
	checkToken  = regexp.MustCompile("`(?:[^`]|``)*`" + `|"(?:[^"]|"")*"|'(?:[^']|'')*'|[\pL\d_.$]+|::|[<>=!]+|\S`)
	checkNumber = regexp.MustCompile(`^'?(-?\d+(?:\.(\d+))?)'?$`)
)

// ParseCheck reads a CHECK as a server prints it. It returns nil if that has anything else than a Check can have.
// column returns a column's place by its name as it is printed, or -1.
func ParseCheck(name, expression string, shapes []Shape, column func(printed string) int) *Check {
	p := &checkParser{tokens: checkToken.FindAllString(expression, maxTokens+1), shapes: shapes, column: column}
	if len(p.tokens) > maxTokens {
		return nil
	}
	root, ok := p.joined("or")
	if !ok || len(p.tokens) > 0 || p.scale > 12 {
		return nil
	}
	return &Check{Name: name, scale: p.scale, root: root}
}

// Mentions returns the places of the columns that an expression names.
func Mentions(expression string, column func(printed string) int) (places []int) {
	for _, token := range checkToken.FindAllString(expression, -1) {
		if place := column(token); place >= 0 {
			places = append(places, place)
		}
	}
	return places
}

type checkParser struct {
	tokens []string
	shapes []Shape
	column func(printed string) int
	scale  int
}

func (p *checkParser) take(wanted ...string) (token string, ok bool) {
	if len(p.tokens) == 0 || !slices.Contains(wanted, strings.ToLower(p.tokens[0])) {
		return "", false
	}
	token, p.tokens = strings.ToLower(p.tokens[0]), p.tokens[1:]
	return token, true
}

func (p *checkParser) takes(wanted string) bool {
	_, ok := p.take(wanted)
	return ok
}

// joined reads tests with "or", or with "and", between them.
func (p *checkParser) joined(word string) (all test, ok bool) {
	all.operator = word
	for more := true; more; more = p.takes(word) {
		var part test
		if word == "or" {
			part, ok = p.joined("and")
		} else {
			part, ok = p.comparison()
		}
		if !ok {
			return all, false
		}
		all.parts = append(all.parts, part)
	}
	if len(all.parts) == 1 {
		return all.parts[0], true
	}
	return all, true
}

func (p *checkParser) comparison() (test, bool) {
	if times, ok := p.times(); ok {
		return times, true
	}
	start := p.tokens
	left, ok := p.sum()
	if !ok { // A bracket may begin a sum, or a whole test.
		if p.tokens = start; !p.takes("(") {
			return test{}, false
		}
		inner, ok := p.joined("or")
		return inner, ok && p.takes(")")
	}
	operator, _ := p.take("<", "<=", "=", ">=", ">", "<>", "between")
	right, ok := p.sum()
	if operator != "between" {
		return test{operator: operator, left: left, right: right}, ok && operator != ""
	}
	ok = ok && p.takes("and")
	highest, isSum := p.sum()
	return test{operator: "and", parts: []test{{operator: ">=", left: left, right: right}, {operator: "<=", left: left, right: highest}}}, ok && isSum
}

// times reads a comparison of two columns that have the same type of time.
func (p *checkParser) times() (test, bool) {
	if len(p.tokens) < 3 || !slices.Contains([]string{"<", "<=", "=", ">=", ">", "<>"}, p.tokens[1]) {
		return test{}, false
	}
	left, operator, right := p.column(p.tokens[0]), p.tokens[1], p.column(p.tokens[2])
	if left < 0 || right < 0 {
		return test{}, false
	}
	if a, b := p.shapes[left], p.shapes[right]; !a.Form.Type.IsTime() || a.Form.Type != b.Form.Type || a.Moment != b.Moment || a.Generated || b.Generated {
		return test{}, false
	}
	p.tokens = p.tokens[3:]
	return test{operator: operator, times: []int{left, right}}, true
}

func (p *checkParser) sum() (s sum, ok bool) {
	if s.terms, ok = p.terms(); !ok || len(s.terms) > maxTerms {
		return s, false
	}
	subtracts := slices.ContainsFunc(s.terms, func(term addend) bool { return term.negative })
	for _, term := range s.terms {
		if term.number != "" || len(s.terms) == 1 && !subtracts {
			continue
		}
		form := p.shapes[term.column].Form
		if integers := form.Type.Range(); form.Type.IsInteger() {
			s.room = min(cmp.Or(s.room, math.MaxInt64), int64(min(integers.Highest, math.MaxInt64)))
			ok = ok && (integers.Lowest < 0 || !subtracts) // MySQL refuses an unsigned difference below 0.
		}
	}
	return s, ok
}

func (p *checkParser) terms() (all []addend, _ bool) {
	for sign, _ := p.take("-"); ; {
		some, ok := p.atom()
		for _, term := range some {
			term.negative = term.negative != (sign == "-")
			all = append(all, term)
		}
		if !ok {
			return nil, false
		}
		if sign, ok = p.take("+", "-"); !ok {
			return all, true
		}
	}
}

func (p *checkParser) atom() (terms []addend, ok bool) {
	switch {
	case len(p.tokens) == 0:
	case p.takes("("):
		terms, ok = p.terms()
		ok = ok && p.takes(")")
	default:
		terms, ok = p.word(p.tokens[0])
		p.tokens = p.tokens[1:]
	}
	for ok && p.takes("::") {
		// A cast to an integer would round a fraction, and may not fit a column's value.
		isWhole := len(terms) == 1 && terms[0].number != "" && !strings.Contains(terms[0].number, ".")
		kind, _ := p.take("numeric", "smallint", "integer", "bigint")
		ok = kind == "numeric" || kind != "" && isWhole
	}
	return terms, ok
}

func (p *checkParser) word(token string) (_ []addend, ok bool) {
	if number := checkNumber.FindStringSubmatch(token); number != nil {
		p.scale = max(p.scale, len(number[2]))
		digits, negative := strings.CutPrefix(number[1], "-")
		_, fits := value.UnitsOf(digits, len(number[2]))
		return []addend{{number: digits, negative: negative}}, fits
	}
	place := p.column(token)
	if place < 0 {
		return nil, false
	}
	form := p.shapes[place].Form
	if p.scale = max(p.scale, form.Scale); form.Type == value.Decimal && form.Precision == 0 {
		p.scale = max(p.scale, freeScale)
	}
	return []addend{{column: place}}, (form.Type.IsInteger() || form.Type == value.Decimal) && !p.shapes[place].Generated
}
