package lanes

import "sync/atomic"

// A RowSize is about how many bytes the rows had that a table's batches last read.
type RowSize struct{ average atomic.Int64 }

// Note takes one more row into account.
func (r *RowSize) Note(bytes int) { r.average.Store((r.average.Load()*7 + int64(bytes)) / 8) }

// Usual takes a table that no batch has read to have large rows, if its types allow those.
func (r *RowSize) Usual(mayBeLarge func() bool) int {
	const large = 16 << 10
	if size := int(r.average.Load()); size > 0 || !mayBeLarge() {
		return size
	}
	return large
}
