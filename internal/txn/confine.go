package txn

import "errors"

// Confine records that all of p's work runs in one real transaction, which was begun on
// the pool outside and must never commit. Call it before p is used.
func (p *Pool) Confine(outside *Pool) { p.outside = outside }

// ForOwnTables returns the pool that can create sqlock's own tables without committing anything else.
func (p *Pool) ForOwnTables() *Pool {
	if p.outside != nil && !p.Engine().TransactionalDDL {
		return p.outside
	}
	return p
}

var errEscapes = errors.New("sqlock: this statement would end the transaction of a RolledBack runner; on MySQL and MariaDB, run DDL on the pool itself")
