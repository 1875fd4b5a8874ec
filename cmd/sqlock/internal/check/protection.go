package check

import (
	"cmp"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A protection is a lock, a write or an isolation level that makes later reads in its transaction safe.
type protection struct {
	at    flow.Point
	level level
	// write is set if the protection is a write, which locks only the rows that it changes.
	write *access
	// outlasts is set for a lock that does not belong to a transaction, and so covers queries on the pool too.
	outlasts bool
	// onlyInside is set if the call takes a callback, and protects only the code in that callback.
	onlyInside bool
}

// takesLock matches the full names of other packages' functions that are taken to lock, such as LockName.
var takesLock = regexp.MustCompile(`\.\w*Lock([^e.][^.]*)?$|(?i:lock|mutex).*\.(Try)?(Acquire|Obtain)\w*$`)

// noteProtections records those that the request's accesses give. It needs to know all the transactions.
func (c *checker) noteProtections() {
	for _, a := range c.all {
		p := protection{at: a.at, level: a.level}
		switch {
		case a.locksSession, a.locks && c.routeOf(a) != onPool:
			p.level, p.outlasts = exclusive, a.locksSession
		case c.isInTransaction(a) && (len(a.updates) > 0 || a.deleted != nil && a.deleted.isKeyed()):
			p.level, p.write = exclusive, a
		}
		if p.level != unprotected {
			c.protections = append(c.protections, p)
		}
	}
}

func (c *checker) isInTransaction(a *access) bool {
	return c.routeOf(a) == inTransaction || c.transactionOf(a) != nil
}

// noteLockOrLevel records the protection that a call gives, if any. The call is no access, but it may have some inside it.
func (c *checker) noteLockOrLevel(at flow.Point, reachesDatabase bool) {
	call := at.Instruction.(ssa.CallInstruction).Common()
	callee := flow.Callee(call)
	if !flow.HasContext(call) {
		return
	}
	p := protection{at: at}
	p.onlyInside = slices.ContainsFunc(call.Args, func(arg ssa.Value) bool { _, is := arg.Type().Underlying().(*types.Signature); return is })
	switch {
	// sqlock's own path has "lock" in it.
	case takesLock.MatchString(strings.ReplaceAll(callee.FullName(), sqlockPath, "")) && (p.onlyInside || !reachesDatabase), isIn(callee, "lease"):
		p.level, p.outlasts = exclusive, true
	case len(c.Followed(at)) > 0:
	case p.onlyInside && (call.IsInvoke() && c.isOwn(callee.Pkg()) || strings.Contains(callee.Name(), "Serializable")): // Its level cannot be seen.
		p.level = exclusive
	default:
		for _, arg := range call.Args {
			if kind := arg.Type().String(); strings.HasSuffix(kind, "TxOptions") || strings.HasSuffix(kind, "Level") || strings.HasSuffix(kind, "retry.Option") {
				p.level = max(p.level, c.levelIn(at.Whole(arg), at, maxHops))
			}
		}
	}
	if p.level != unprotected {
		c.protections = append(c.protections, p)
	}
}

func (c *checker) levelIn(options flow.Part, at flow.Point, hops int) (highest level) {
	for _, source := range c.Sources(options, at, flow.Computed) {
		if literal, ok := source.Value.Value.(*ssa.Const); ok {
			highest = max(highest, levelOfConstant(literal.Type(), literal.Value))
		}
		if hops == 0 {
			continue
		}
		for _, origin := range c.Origins(source) {
			highest = max(highest, c.levelIn(origin.Part, origin.At, hops-1))
		}
	}
	return highest
}

// isProtected reports whether what was read is safe to use in a write of the same rows: no other writer can change it in
// between, or such a change makes the transaction fail.
func (c *checker) isProtected(read reading, write *access) bool {
	if c.hasOneWriter(read, write) || c.locksOwnRows(read) && c.lastsUntil(read.at, write.at) || len(read.updates) > 0 || read.name == "Modify" && read.repository != nil {
		return true
	}
	return c.hasProtection(read.access, write, func(p protection) bool {
		if p.write != nil {
			return p.write.writtenTable() == read.table() && !c.picksOtherRow(p.write, read.access) || c.locksParent(p.write, read)
		}
		return (p.level == exclusive || c.onlyOn(syntax.PostgreSQL, read.table())) && !c.locksUnrelatedRow(c.accesses[p.at], read)
	})
}

// isSetProtected is isProtected for a read of which rows exist, or of other rows than those that are written. No snapshot helps there.
func (c *checker) isSetProtected(read reading, write *access) bool {
	// PostgreSQL locks no row that is missing, and a waiter does not see the rows that have come since.
	isEnough := read.rows == nil || !read.rows.onPostgres || write.inserted == nil || write.inserted.table != read.rows.table ||
		read.kind != aPresence && len(read.scans) > 1
	if c.hasOneWriter(read, write) || c.locksOwnRows(read) && isEnough && c.lastsUntil(read.at, write.at) {
		return true
	}
	return c.hasProtection(read.access, write, func(p protection) bool { return p.level == exclusive && !c.locksUnrelatedRow(c.accesses[p.at], read) })
}

// hasOneWriter reports whether a read and a write share a transaction on SQLite, where each is serializable.
func (c *checker) hasOneWriter(read reading, write *access) bool {
	tx := c.transactionAt(read.at)
	return c.onlyOnSQLite(read.table()) && tx != nil && c.transactionAt(write.at) == tx
}

func (p *project) onlyOnSQLite(table string) bool {
	return p.onlyOn(syntax.SQLite, table) && !p.onlyOn(syntax.PostgreSQL, table)
}

// locksUnrelatedRow reports whether an access, which may be nil, holds one row that two callers who read the same rows need not share.
func (c *checker) locksUnrelatedRow(holder *access, read reading) bool {
	if holder == nil || read.rows == nil {
		return false
	}
	held := cmp.Or(holder.lockedRows(), holder.deleted)
	if held == nil || !held.isKeyed() || len(holder.scans) > 1 {
		return false
	}
	isOneRow := read.rows.isKeyed()
	switch {
	case held.table == read.rows.table && slices.ContainsFunc(held.table.Constraints, func(key schema.Constraint) bool { return key.Parent == held.table }):
		return false
	case held.table == read.rows.table:
		return !isOneRow || c.picksOtherRow(holder, read.access)
	case isOneRow && descendsFrom(read.rows.table, held.table, 3):
		return false
	}
	for pinned, arg := range read.rows.pins {
		for _, key := range read.rows.table.Constraints {
			if key.Parent != nil && referenceFrom(read.rows.table, pinned, tableName(key.Parent)) != nil && descendsFrom(key.Parent, held.table, 3) {
				return false
			}
		}
		for _, own := range held.pins {
			if !c.differ(holder, own, read.access, arg) {
				return false
			}
		}
	}
	return len(read.rows.pins) > 0
}

func descendsFrom(t, ancestor *schema.Table, generations int) bool {
	return t == ancestor || generations > 0 && slices.ContainsFunc(t.Constraints, func(key schema.Constraint) bool {
		return key.Parent != nil && descendsFrom(key.Parent, ancestor, generations-1)
	})
}

func (c *checker) locksOwnRows(read reading) bool {
	return read.locks && !slices.Contains(read.unlocked, read.table())
}

// locksParent reports whether a write holds a row that the rows which are read refer to.
func (c *checker) locksParent(write *access, read reading) bool {
	child := c.tableNamed(read.table())
	return child != nil && slices.ContainsFunc(child.Constraints, func(key schema.Constraint) bool {
		return key.Parent != nil && key.Parent != child && tableName(key.Parent) == write.writtenTable()
	})
}

// writtenTable is empty for a query.
func (s *statement) writtenTable() string {
	switch {
	case len(s.updates) > 0:
		return s.updates[0].table
	case s.deleted != nil:
		return s.deleted.name()
	case s.inserted != nil:
		return tableName(s.inserted.table)
	}
	return ""
}

// hasProtection reports whether one that is strong enough begins before a read and lasts until a write.
func (c *checker) hasProtection(read, write *access, isEnough func(protection) bool) bool {
	return slices.ContainsFunc(c.protections, func(p protection) bool {
		// Verify fails if the row has changed since the read.
		if a := c.accesses[p.at]; a != nil && a.name == "Verify" {
			return c.covers(p, write.at)
		}
		return c.covers(p, read.at) && c.covers(p, write.at) && (p.outlasts || c.routeOf(read) != onPool) && isEnough(p)
	})
}

// covers reports whether a point comes after a protection, and before its end.
func (c *checker) covers(p protection, at flow.Point) bool {
	switch {
	case p.at == at:
		return false
	case p.onlyInside:
		return slices.Contains(at.Chain(nil), p.at)
	}
	for _, tx := range c.transactions {
		if tx.begin == p.at {
			return c.transactionAt(at) == tx
		}
	}
	if tx := c.transactionAt(p.at); tx != nil && !p.outlasts {
		return c.transactionAt(at) == tx && c.Precedes(p.at, at)
	}
	return at.Frame.Within(scopeOf(p.at)) && c.Precedes(p.at, at)
}

// lastsUntil reports whether a lock is still held at a later point, unless it is on the pool. That is a finding of its own.
func (c *checker) lastsUntil(lock, later flow.Point) bool {
	tx := c.transactionAt(lock)
	return tx == nil || c.transactionAt(later) == tx
}
