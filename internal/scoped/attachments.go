// Package scoped keeps values that last only as long as a part of a transaction.
package scoped

import (
	"reflect"
	"slices"
	"sync"
)

// Attachments are the values that stand for a scope in a driver's API, such as its sql.Tx.
type Attachments struct {
	mu    sync.Mutex
	list  []attachment
	ended bool
}

type attachment struct {
	key, value any
	end        func()
}

// Get returns the value for a key, which create makes on first use. Its end is called when the scope ends.
func (as *Attachments) Get(key any, create func() (value any, end func())) any {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, known := range as.list {
		if known.key == key {
			return known.value
		}
	}
	value, end := create()
	as.list = append(as.list, attachment{key, value, end})
	if as.ended {
		end()
	}
	return value
}

// Has reports whether a value is among them.
func (as *Attachments) Has(value any) bool {
	as.mu.Lock()
	defer as.mu.Unlock()
	return reflect.ValueOf(value).Comparable() && slices.ContainsFunc(as.list, func(known attachment) bool { return known.value == value })
}

// End ends each value, once.
func (as *Attachments) End() {
	as.mu.Lock()
	list, again := as.list, as.ended
	as.ended = true
	as.mu.Unlock()
	if again {
		return
	}
	for _, known := range list {
		known.end()
	}
}
