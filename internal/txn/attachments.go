package txn

import (
	"reflect"
	"slices"
	"sync"
)

// attachments are the values that stand for a scope in a driver's API, such as its sql.Tx.
type attachments struct {
	mu    sync.Mutex
	list  []attachment
	ended bool
}

type attachment struct {
	key, value any
	end        func()
}

// Attach returns the scope's value for a key, which create makes on first use. Its end is called when the scope ends.
func (s *Scope) Attach(key any, create func() (value any, end func())) any {
	as := &s.attachments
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

func (as *attachments) has(value any) bool {
	as.mu.Lock()
	defer as.mu.Unlock()
	return reflect.ValueOf(value).Comparable() && slices.ContainsFunc(as.list, func(known attachment) bool { return known.value == value })
}

func (as *attachments) end() {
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
