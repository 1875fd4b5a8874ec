package repo

import (
	"sync"
	"time"
)

// trustCatalogFor is how long the catalog's answer is used, and so how soon a migration is noticed.
const trustCatalogFor = time.Second

// answers keeps what the server's catalog said of one table, for each partition.
type answers[T any] struct {
	mu          sync.Mutex
	byPartition map[string]answer[T]
}

type answer[T any] struct {
	value T
	asked time.Time
}

// maxPartitions is the size at which old answers are dropped.
const maxPartitions = 4096

// last returns the zero value if there is no answer.
func (a *answers[T]) last(partition string) (_ T, fresh bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, ok := a.byPartition[partition]
	return known.value, ok && time.Since(known.asked) < trustCatalogFor
}

// get calls ask unless the last answer is fresh.
func (a *answers[T]) get(partition string, ask func() (T, error)) (T, error) {
	if value, fresh := a.last(partition); fresh {
		return value, nil
	}
	asked := time.Now()
	value, err := ask()
	if err != nil {
		return value, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPartition == nil || len(a.byPartition) >= maxPartitions {
		a.byPartition = map[string]answer[T]{}
	}
	a.byPartition[partition] = answer[T]{value, asked}
	return value, nil
}
