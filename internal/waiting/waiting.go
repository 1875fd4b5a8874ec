// Package waiting lists the repository calls that are under way on a runner, to tell which rows are hot.
// A call only links itself into its table's list. The counting is left to whoever asks.
package waiting

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Row is retry.HotRow, which documents it and converts from it.
type Row struct {
	Table   string
	Key     any
	Waiting int
}

// A Board has the lists of all the tables on one runner.
type Board struct {
	mu    sync.Mutex
	lists []*List
}

type boardKey struct{}

// BoardOf returns the Board of the runner that has this pool.
func BoardOf(pool *txn.Pool) *Board {
	return pool.Shared(boardKey{}, func() any { return new(Board) }).(*Board)
}

// A List has the calls on one table. It is a ring through the calls themselves, so that joining allocates nothing.
type List struct {
	table string
	mu    sync.Mutex
	ends  Call
}

// NewList adds a table to the board.
func (b *Board) NewList(table string) *List {
	l := &List{table: table}
	l.ends.previous, l.ends.next = &l.ends, &l.ends
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lists = append(b.lists, l)
	return l
}

// A Call is one call's place in a List. The zero Call is in none.
type Call struct {
	list           *List
	previous, next *Call

	// mu guards the rest, so that counting a call's keys holds up no other call.
	mu        sync.Mutex
	partition string
	keys      []table.Key
}

// Join lists a call on these rows until it leaves. The keys must not change before then.
func (c *Call) Join(l *List, partition string, keys []table.Key) {
	c.setRows(partition, keys)
	l.mu.Lock()
	defer l.mu.Unlock()
	c.list, c.previous, c.next = l, l.ends.previous, &l.ends
	c.previous.next, c.next.previous = c, c
}

// Leave takes the call off its list, if it is in one.
func (c *Call) Leave() {
	if l := c.list; l != nil {
		c.setRows("", nil)
		l.mu.Lock()
		defer l.mu.Unlock()
		c.previous.next, c.next.previous, c.list = c.next, c.previous, nil
	}
}

func (c *Call) setRows(partition string, keys []table.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partition, c.keys = partition, keys
}

func (l *List) calls() (calls []*Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := l.ends.next; c != &l.ends; c = c.next {
		calls = append(calls, c)
	}
	return calls
}

// Hottest returns up to n rows, those with the most calls first.
func (b *Board) Hottest(n int) []Row {
	b.mu.Lock()
	lists := b.lists
	b.mu.Unlock()
	counts := tally{places: map[rowID]*count{}}
	for _, l := range lists {
		for _, c := range l.calls() {
			counts.add(l.table, c)
		}
	}
	slices.SortStableFunc(counts.rows, func(a, b *count) int { return cmp.Compare(b.Waiting, a.Waiting) })
	rows := make([]Row, max(0, min(n, len(counts.rows))))
	for i := range rows {
		rows[i] = counts.rows[i].Row
	}
	return rows
}

type rowID struct{ table, partition, key string }

type count struct {
	Row
	// last keeps a call that names the row twice from counting twice.
	last *Call
}

type tally struct {
	places map[rowID]*count
	rows   []*count
}

func (t *tally) add(table string, c *Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.keys {
		id := rowID{table, c.partition, key.Identity()}
		row := t.places[id]
		if row == nil {
			row = &count{Row: Row{Table: table, Key: unshared(key.Typed())}}
			t.places[id], t.rows = row, append(t.rows, row)
		}
		if row.last != c {
			row.Waiting, row.last = row.Waiting+1, c
		}
	}
}

// unshared copies a key's bytes, since its caller may reuse them as soon as the call returns.
func unshared(key any) any {
	if key == nil {
		return nil
	}
	copied := reflect.New(reflect.TypeOf(key)).Elem()
	copied.Set(reflect.ValueOf(key))
	unshare(copied)
	return copied.Interface()
}

func unshare(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Slice && !v.IsNil():
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
	case v.Kind() == reflect.Pointer && !v.IsNil():
		target := reflect.New(v.Type().Elem())
		target.Elem().Set(v.Elem())
		unshare(target.Elem())
		v.Set(target)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	}
}
