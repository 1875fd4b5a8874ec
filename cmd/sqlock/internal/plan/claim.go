package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Claim is a claim as one engine runs it.
type Claim struct {
	Settings settings.Claim
	Where    syntax.Expression
	OrderBy  []syntax.Expression
	Set      []Assignment
	// Entangled is set on MySQL if the order of the assignments would matter.
	Entangled bool
	// Index is the MySQL index that gives the rows in order, or nil.
	Index  *schema.Index
	OnePer *OnePer
	// Moments has the times in its expressions, on SQLite.
	Moments []Moment
}

// ParamIndex returns the position of a parameter.
func (c *Claim) ParamIndex(name string) int { return paramIndex(c.Settings.Params, name) }

func paramIndex(params []settings.Param, name string) int {
	return slices.IndexFunc(params, func(p settings.Param) bool { return strings.EqualFold(p.Name.Text, name) })
}

func (s *Side) resolveClaim(options settings.Claim) (_ *Claim, err error) {
	engine := s.Engine()
	c := &Claim{Settings: options, Where: syntax.Expression{Text: []string{"TRUE"}}}
	if options.Where != nil {
		if c.Where, err = s.expression(*options.Where, engine.ParseExpression, options.Params); err != nil {
			return nil, err
		}
	}
	for _, item := range options.OrderBy {
		order, err := s.expression(s.quoteIfColumn(item), engine.ParseOrdering, options.Params)
		if err != nil {
			return nil, err
		}
		c.OrderBy = append(c.OrderBy, order)
	}
	for _, key := range s.Key {
		if len(options.OrderBy) == 0 {
			c.OrderBy = append(c.OrderBy, syntax.Expression{Text: []string{engine.Quote(key.Name)}, Order: []syntax.OrderItem{{Column: key.Name}}})
		}
	}
	for _, item := range options.Set {
		if err := s.addClaimAssignment(c, item); err != nil {
			return nil, err
		}
	}
	if engine == syntax.MySQL {
		c.Entangled, c.Index = s.entangled(slices.Concat(s.OnWrite, c.Set), true), s.fittingIndex(s.wantedIndex(c))
	}
	if options.OnePer != nil {
		if err := s.resolveOnePer(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// completeClaim follows resolveClaim, once all the table's claims are known.
func (s *Side) completeClaim(c *Claim) error {
	errs := []error{s.adapt(c, &c.Where, nil)}
	for i := range c.OrderBy {
		errs = append(errs, s.adapt(c, &c.OrderBy[i], nil))
	}
	if c.OnePer != nil {
		errs = append(errs, s.adapt(c, &c.OnePer.Unfinished, nil))
	}
	for i, set := range c.Set {
		if set.Shift == "" {
			errs = append(errs, s.adapt(c, &c.Set[i].To, set.Column))
		}
	}
	if err := cmp.Or(cmp.Or(errs...), s.tryClaimOnSQLite(c)); err != nil || c.OnePer == nil {
		return err
	}
	return s.findFreeRows(c)
}

// quoteIfColumn lets order_by name a column as the other settings do.
func (s *Side) quoteIfColumn(f settings.Fragment) settings.Fragment {
	sql := f.ByEngine[s.Engine()]
	if c := s.Column(sql.Text); c != nil {
		sql.Text = s.Engine().Quote(c.Name)
		f.ByEngine = map[syntax.Engine]settings.Word{s.Engine(): sql}
	}
	return f
}

func (s *Side) addClaimAssignment(c *Claim, item settings.Assignment) error {
	column, err := s.column(item.Column)
	if err != nil {
		return err
	}
	if !s.Writable(column) {
		cause := problem.At(item.Column.Position, "a claim cannot set %s.%s: it is %s", s.FullName(), column.Name, s.roles[column])
		if s.HasPartitions() && slices.Contains(s.Key, column) {
			return cause.Fix("a claim cannot move a row to another partition; let it set another column, such as a lease's end, or partition by a column that stays")
		}
		return cause.Fix("remove it from set")
	}
	if slices.ContainsFunc(c.Set, func(a Assignment) bool { return a.Column == column }) {
		return problem.At(item.Column.Position, "the claim sets %s twice", column.Name).Fix("remove one")
	}
	to, err := s.expression(item.To, s.Engine().ParseExpression, c.Settings.Params)
	if err != nil {
		return err
	}
	set := Assignment{Column: column, To: to}
	set.Shift = s.shiftOfNow(c, set)
	c.Set = append(c.Set, set)
	return nil
}

// An indexNeed has the columns that a query pins to one value, and its order among the rest. An expression there is nil.
type indexNeed struct {
	pinned, ordered []*schema.Column
	descending      []bool
}

func (s *Side) wantedIndex(c *Claim) indexNeed { return s.indexFor(c.Where.Equal, nil, c.OrderBy) }

func (s *Side) indexFor(equal []string, group []*schema.Column, orderBy []syntax.Expression) indexNeed {
	need := indexNeed{ordered: slices.Clone(group), descending: make([]bool, len(group))}
	for _, name := range equal {
		if column := s.Column(name); column != nil && !slices.Contains(need.pinned, column) && !slices.Contains(group, column) {
			need.pinned = append(need.pinned, column)
		}
	}
	if s.SoftDelete != nil && s.SoftDelete.Class == schema.Time {
		need.pinned = append(need.pinned, s.SoftDelete)
	}
	for _, order := range orderBy {
		for _, item := range order.Order {
			if column := s.Column(item.Column); !slices.Contains(need.pinned, column) && !slices.Contains(group, column) {
				need.ordered, need.descending = append(need.ordered, column), append(need.descending, item.Descending)
			}
		}
	}
	return need
}

// fittingIndex returns the most selective index that needs no sort. To sort,
// InnoDB reads every candidate row first, and locks each one that it reads.
func (s *Side) fittingIndex(need indexNeed) (best *schema.Index) {
	pinned, ordered, descending := need.pinned, need.ordered, need.descending
	mostPinned := -1
	for _, index := range s.Indexes {
		if index.Prefix || !index.CanBeForced() || slices.Contains(ordered, nil) {
			continue
		}
		var columns []*schema.Column
		var reversed []bool
		leading := 0
		for i, column := range s.withPrimaryKey(index) {
			if len(columns) == 0 && slices.Contains(pinned, column) {
				leading++
			} else if len(columns) < len(ordered) {
				reversed = append(reversed, descending[len(columns)] != slices.Contains(index.Descending, i))
				columns = append(columns, column)
			} else {
				break
			}
		}
		if slices.Equal(columns, ordered) && len(slices.Compact(reversed)) <= 1 && leading > mostPinned {
			best, mostPinned = index, leading
		}
	}
	return best
}

// withPrimaryKey returns an index's columns as InnoDB stores them.
func (s *Side) withPrimaryKey(index *schema.Index) []*schema.Column {
	columns := slices.Clone(index.Columns)
	for _, other := range s.Indexes {
		for _, c := range other.Columns {
			if other.Primary && !slices.Contains(columns, c) {
				columns = append(columns, c)
			}
		}
	}
	return columns
}
