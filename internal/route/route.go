// Package route chooses how a write goes, from the call and from what is known of its table. It does no I/O.
package route

import (
	"cmp"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
)

// An Operation is a kind of write.
type Operation int

// The operations.
const (
	// Other is any write of one row that is not listed here, such as a Put or a Delete.
	Other Operation = iota
	// Update is an Update or a Patch.
	Update
	Add
	Modify
	Claim
	CombinedTx
)

// A Call is what matters of one call.
type Call struct {
	Operation Operation
	// Joined is set inside the caller's transaction, and Fenced under a lease.
	Joined, Fenced bool
	// HasOptions is set for any option, and HasIsolation for Isolation or ReadOnly.
	HasOptions, HasIsolation bool
	// ByFurtherKey is set if the row has to be looked up first, and NewKey if the server is to choose its key.
	ByFurtherKey, NewKey bool
	// ChangesNothing is set for a Patch or a claim that sets no column.
	ChangesNothing bool
	// ReadsFirst is set for an Update that has to see the stored row, to keep what the Go types lack, and for a claim that is not plain.
	ReadsFirst bool
	// Unwieldy is set for a CombinedTx with too many keys, or with keys that only the driver can encode.
	Unwieldy bool
}

// Facts are what is known of the table and the runner.
type Facts struct {
	// Combine is the table's setting. LocksFirst is set if Modify could not tell whether its row has changed, or is not to try.
	Combine, LocksFirst bool
	// Triggers is the catalog's last answer, and Fresh is set if that is recent.
	Triggers catalog.Triggers
	Fresh    bool
	// Singly is why the catalog has lately ruled out sharing a transaction on one of the call's tables.
	Singly string
	Offers store.Offers
	// SharesTransactions is set if the partition and the server are known.
	SharesTransactions bool
	// TakesShortcuts is set if the runner has nothing that needs a transaction, such as a ledger.
	TakesShortcuts bool
	// InTest is set if the runner forces faults, or if its transactions are savepoints.
	InTest bool
}

// A Route is how a write goes. It waits in its Queue, where a batch may serve it. If none does, it goes its Way.
type Route struct {
	Queue Queue
	// Combines is set if the call is of a kind that batches serve, and Batch if one may serve it.
	Combines, Batch bool
	Way             Way
	// Reason says why the call cannot have the next faster route that its operation has. It is empty for the fastest.
	Reason string
}

// Unless takes a call out of batches, if there is a reason. It may wait for long, so it takes no turn from the others either.
func (r Route) Unless(reason string) Route {
	if r.Batch && reason != "" {
		r.Queue, r.Batch, r.Reason = Line, false, reason
	}
	return r
}

// A Queue is where the writes of one row wait in the process.
type Queue int

// The queues.
const (
	NoQueue Queue = iota
	// Turns has the calls that read a row before they write it, or combine. They go one at a time.
	Turns
	// Line has the other writes. The server lines them up, so this only keeps them from filling the pool.
	Line
)

// A Way is how a call reaches the server by itself.
type Way int

// The ways.
const (
	OwnTransaction Way = iota
	CallersTransaction
	// Shortcut first tries one statement that commits by itself, and otherwise goes on in an OwnTransaction.
	Shortcut
)

// Choose returns the route of a call.
func Choose(c Call, f Facts) Route {
	if c.Joined {
		// The transaction may hold a lock that the call ahead waits for, and the server could not see that deadlock.
		return Route{Way: CallersTransaction, Reason: "it is in a transaction"}
	}
	r := Route{Queue: Line}
	combines := c.Operation == CombinedTx || f.Combine && (c.Operation == Modify || c.Operation == Add)
	switch {
	case c.NewKey || c.Operation == Claim:
		r.Queue = NoQueue
	case c.Operation == Modify, combines && whyNotShared(c, f) == "":
		r.Queue = Turns
	}
	if combines {
		r.Reason = cmp.Or(whyNotShared(c, f), whyNoBatch(c, f))
		r.Combines, r.Batch = true, r.Reason == ""
	}
	if reason := whyNoShortcut(c, f); reason == "" {
		r.Way = Shortcut
	} else if !combines {
		r.Reason = reason
	}
	return r
}

// whyNotShared is about whether a call can mean the same in a shared transaction as in one of its own.
func whyNotShared(c Call, f Facts) string {
	switch {
	case c.HasIsolation:
		return "it has Isolation or ReadOnly"
	case c.Fenced:
		return "it is under a lease"
	case !f.SharesTransactions:
		return "the partition or the server is not known"
	}
	return ""
}

func whyNoBatch(c Call, f Facts) string {
	switch {
	case c.ByFurtherKey:
		return "it goes by a further key"
	case f.Singly != "":
		return f.Singly
	case c.Unwieldy:
		return "its keys are too many, or only the driver can encode them"
	case c.Operation == CombinedTx && f.InTest:
		return "the runner is a test's"
	}
	return ""
}

func whyNoShortcut(c Call, f Facts) string {
	offered := f.Offers.UpdateAlone && (c.Operation == Update || c.Operation == Add) ||
		f.Offers.ModifyAlone && c.Operation == Modify || f.Offers.ClaimAlone && c.Operation == Claim
	switch {
	case !offered || c.ChangesNothing || c.ReadsFirst || c.ByFurtherKey || c.Operation == Modify && f.LocksFirst:
		return "no single statement does it"
	case c.HasOptions:
		return "it has an option"
	case c.Fenced || !f.TakesShortcuts:
		return "the runner needs a transaction"
	case !f.Fresh || !f.Triggers.Absent: // The plain path asks the catalog again.
		return "the table may have triggers"
	}
	return ""
}
