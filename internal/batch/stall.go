package batch

import (
	"iter"
	"time"

	"github.com/sqlock/sqlock/internal/lanes"
)

// promptly runs statements that serve several calls, and abandons the batch if they are stuck. They may be waiting for
// one call's key or table. work is how long they may take beyond a few of the batch's other steps.
func (b *batch) promptly(work time.Duration, send func() error) error {
	const steps = 4
	defer b.queue.AbandonIfStuck(steps*b.pace+work, b.blamer())()
	began := time.Now()
	err := send()
	b.pace = max(b.pace, time.Since(began))
	return err
}

// blamer returns a function, for any goroutine, that makes suspects of all that the batch has used so far.
func (b *batch) blamer() func() {
	members, inserts := b.members, b.inserts
	return func() {
		for _, m := range members {
			b.lane.table.queues.Suspects.Add(m.job.uses(inserts))
			inserts = nil
		}
	}
}

// uses yields what a job with these inserts could wait for in a batch, apart from rows.
// The table of a Modify or an Add is left out, since all the calls in its lanes have the same one.
func (j *job) uses(inserts []draftInsert) iter.Seq[lanes.Suspect] {
	return func(yield func(lanes.Suspect) bool) {
		more := !j.options.HasKey() || yield(lanes.Suspect{Value: j.options.Key})
		for _, row := range j.rows {
			more = more && (j.callback == nil || yield(lanes.Suspect{Partition: j.partition, Table: row.table.Name}))
		}
		for _, insert := range inserts {
			live, _ := insert.table.Catalog.LastDefinition(j.partition)
			for _, taken := range append(live.UniqueValues(insert.table.Columns, insert.row), "") {
				more = more && yield(lanes.Suspect{Partition: j.partition, Table: insert.table.Name, Value: taken})
			}
		}
	}
}
