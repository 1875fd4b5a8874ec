package catalog

import (
	"sync"
	"time"
)

// trustCatalogFor is how long the catalog's answer is used, and so how soon a migration is noticed.
const trustCatalogFor = time.Second

// renewAfter is when one caller asks again while the others still use the answer. If the answer ran out, they would all ask at once.
const renewAfter = trustCatalogFor * 9 / 10

// answers keeps what the server's catalog said of one table, for each partition.
type answers[T any] struct {
	mu          sync.Mutex
	byPartition map[string]answer[T]
	// ageless is set if an answer lasts until it is doubted.
	ageless bool
}

type answer[T any] struct {
	value T
	asked time.Time
	// renewing is set once a caller has been chosen to ask again.
	renewing bool
}

// maxPartitions is the size at which old answers are dropped.
const maxPartitions = 4096

// last returns the latest answer and whether it is still fresh, or the zero value if there is no answer.
func (a *answers[T]) last(partition string) (_ T, fresh bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, ok := a.byPartition[partition]
	return known.value, ok && a.ageOf(known) < trustCatalogFor
}

func (a *answers[T]) ageOf(known answer[T]) time.Duration {
	if a.ageless && !known.asked.IsZero() {
		return 0
	}
	return time.Since(known.asked)
}

// expire keeps the last answer, but has it count as old.
func (a *answers[T]) expire(partition string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known, ok := a.byPartition[partition]; ok {
		a.byPartition[partition] = answer[T]{value: known.value}
	}
}

// use returns the last answer, unless this caller should ask for a new one.
func (a *answers[T]) use(partition string) (_ T, usable bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, ok := a.byPartition[partition]
	age := a.ageOf(known)
	if ok && age >= renewAfter && !known.renewing {
		known.renewing = true
		a.byPartition[partition] = known
		return known.value, false
	}
	return known.value, ok && age < trustCatalogFor
}

// get returns the last answer if it is recent enough, and otherwise calls ask.
func (a *answers[T]) get(partition string, ask func() (T, error)) (T, error) {
	if value, usable := a.use(partition); usable {
		return value, nil
	}
	value, err := ask()
	if err == nil {
		a.put(partition, value)
	}
	return value, err
}

func (a *answers[T]) put(partition string, value T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPartition == nil || len(a.byPartition) >= maxPartitions {
		a.byPartition = map[string]answer[T]{}
	}
	a.byPartition[partition] = answer[T]{value: value, asked: time.Now()}
}
