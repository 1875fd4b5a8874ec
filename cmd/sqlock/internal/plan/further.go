package plan

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A FurtherKey is one of the keys setting, as one engine has it.
type FurtherKey struct {
	Columns []*schema.Column
	// These are as in support.KeyIndex.
	Index, Where string
	Covering     bool
	Arbiter      []*schema.Column
	NoArbiter    bool
	Lowered      []*schema.Column
}

func (s *Side) resolveFurtherKey(options settings.Key) (*FurtherKey, error) {
	columns, err := s.keyColumns(options.Columns)
	if err != nil {
		return nil, err
	}
	at := options.Name.Position
	for _, c := range columns {
		switch {
		case c.Class == schema.Array || c.Class == schema.JSON:
			return nil, problem.At(at, "the key %s has the %s column %s", options.Name.Text, c.SQL, c.Name).Fix("use a unique key of plain columns")
		case !c.NotNull:
			return nil, problem.At(at, "the key %s has %s.%s, which can be NULL on %s, and NULL names no row", options.Name.Text, s.FullName(), c.Name, s.Engine()).
				Fix("make the column NOT NULL, or look such rows up with a query of your own")
		}
	}
	key, index := &FurtherKey{Columns: columns}, s.uniqueAmongLiving(columns)
	switch {
	case s.MayHaveOtherKeys() && index == nil:
		key.NoArbiter = s.HasDeferrable()
		return key, nil
	case index == nil && s.UniqueWithin(columns) != nil:
		return nil, problem.At(at, "%s is unique in %s only by a deferrable constraint, which `keys` cannot use", list(columns), s.FullName()).
			Fix("make it the table's own key with `key:`, or look such rows up with a query of your own")
	case index == nil && s.uniqueByExpression(columns) != nil:
		return nil, problem.At(at, "%s is unique in %s only by the expression of the index %s, which `keys` cannot use", list(columns), s.FullName(), s.uniqueByExpression(columns).Name).
			Fix("on PostgreSQL and SQLite an index on lower(COLUMN) serves, unless the table has a deferrable key; or give the column " +
				"the type citext or a collation that ignores letter case, and a plain unique index in place of that one")
	case index == nil:
		return nil, problem.At(at, "%s is not unique in %s on %s, so it could name several rows", list(columns), s.FullName(), s.Engine()).
			Fix("add a unique index; a partial one must have just the rows that soft_delete has not marked")
	}
	if index.Partial {
		key.Where = index.Unmarked.SQL()
	}
	if key.Lowered = index.Lowered; key.Lowered != nil {
		return key, nil
	}
	key.NoArbiter = !s.CanArbitrate(index)
	if s.HasDeferrable() && !key.NoArbiter {
		key.Arbiter = index.Columns
	}
	if s.Engine() == syntax.MySQL && s.Doubt == nil && index.CanBeForced() {
		held := s.withPrimaryKey(index)
		lacks := slices.ContainsFunc(slices.Concat(s.Key, columns), func(c *schema.Column) bool { return !slices.Contains(held, c) })
		key.Index, key.Covering = index.Name, !index.Primary && !index.Prefix && !lacks
	}
	return key, nil
}

// uniqueByExpression returns a unique index that has an expression of these columns, or nil.
func (s *Side) uniqueByExpression(columns []*schema.Column) *schema.Index {
	for _, index := range s.Indexes {
		if index.Unique && slices.Contains(index.Columns, nil) && index.IsAbout(func(c *schema.Column) bool { return slices.Contains(columns, c) }) {
			return index
		}
	}
	return nil
}

// uniqueAmongLiving returns an index within the columns that tells apart all rows that are not deleted, or nil.
// One that ignores letter case comes first, since that decides which new rows are refused. Beside a deferrable key, ON CONFLICT could not name it.
func (s *Side) uniqueAmongLiving(columns []*schema.Column) (plain *schema.Index) {
	for _, index := range s.Indexes {
		within := !slices.ContainsFunc(index.Columns, func(c *schema.Column) bool { return !slices.Contains(columns, c) })
		hasAllLiving := !index.Partial || s.SoftDelete != nil && index.Unmarked.Column == s.SoftDelete && index.Unmarked.HasAll()
		switch {
		case !index.Unique || index.Deferrable || len(index.Columns) == 0 || !hasAllLiving:
		case index.IsLoweredKeyWithin(columns) && !s.HasDeferrable():
			return index
		case within && plain == nil:
			plain = index
		}
	}
	return plain
}

// An Access is a repository's methods that take one of its keys.
type Access struct {
	*Repository
	// Member is the field for a further key, such as ByEmail, and Label the key's name in the settings. Both are empty for the table's own key.
	Member, Label string
	Key           []*Field
	// Receiver and TxReceiver are the types that have the methods. KeyType is empty unless the key has several columns.
	Receiver, TxReceiver, KeyType string
}

// Own returns the methods that take the table's own key.
func (r *Repository) Own() *Access {
	return &Access{Repository: r, Key: r.Key, Receiver: r.Names.Repository, TxReceiver: r.Names.TxRepository, KeyType: r.Names.Key}
}

// CallerSetsKey reports whether a new row's parameters have the whole key.
func (a *Access) CallerSetsKey() bool {
	return !slices.ContainsFunc(a.Key, func(f *Field) bool { return !f.Inserted })
}

func (r *Repository) addFurtherKeys(t *Table, h *home) error {
	for i, options := range t.Settings.Keys {
		access := &Access{Repository: r, Member: "By" + h.exported(options.Name.Text), Label: options.Name.Text}
		if slices.ContainsFunc(r.Further, func(other *Access) bool { return other.Member == access.Member }) {
			return problem.At(options.Name.Position, "two keys of %s would be called %s", r.Name, access.Member).Fix("rename one")
		}
		for _, c := range t.Sides[0].Keys[i].Columns {
			f, err := r.field(c)
			if err != nil {
				return err
			}
			access.Key = append(access.Key, f)
		}
		r.Further = append(r.Further, access)
	}
	return nil
}

// nameFurtherKeys comes last, so that adding a key to the settings renames nothing else.
func (r *Repository) nameFurtherKeys(taken map[string]bool) {
	for _, access := range r.Further {
		access.Receiver, access.TxReceiver = r.derive(taken, "", access.Member+"Repository"), r.derive(taken, "", access.Member+"TxRepository")
		if len(access.Key) > 1 {
			access.KeyType = r.derive(taken, "", access.Member[len("By"):]+"Key")
		}
	}
}
