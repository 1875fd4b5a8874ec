package suite

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// byID returns the key of the row with this id, whichever tenant has it.
func (m model) byID(id int64) lab.DocumentKey { return lab.DocumentKey{Tenant: m[id].Tenant, ID: id} }

func (m model) getOrInsert(key lab.DocumentKey, p lab.InsertDocumentParams) (_ []any, err error) {
	row, err := m.get(key)
	if err == nil {
		return []any{row, false}, nil
	}
	row, err = m.insert(p)
	return []any{row, err == nil}, err
}

// patchMany refuses for the first key's reason, and meets a taken title only after that.
func (m model) patchMany(keys []lab.DocumentKey, steps []step) (rows []lab.Document, _ error) {
	for _, key := range keys {
		if _, err := maps.Clone(m).write(key, steps...); err != nil && !errors.Is(err, sqlock.ErrExists) {
			return nil, err
		}
	}
	trial := maps.Clone(m)
	for _, key := range slices.Compact(slices.Clone(keys)) {
		if _, err := trial.write(key, steps...); err != nil {
			return nil, err
		}
	}
	maps.Copy(m, trial)
	for _, key := range keys {
		rows = append(rows, m[key.ID])
	}
	return rows, nil
}

func withCreated(row lab.Document, created bool, err error) ([]any, error) {
	return []any{row, created}, err
}

// playCompound is playOne for the calls that compare a whole row, take several, or go by a further key.
func playCompound(ctx context.Context, t *rapid.T, m model, store *lab.Store) {
	p, documents := inputs.Draw(t, "row"), store.Documents
	key := lab.DocumentKey{Tenant: p.Tenant, ID: p.ID}
	old := m[p.ID]
	old.Tenant, old.ID = p.Tenant, p.ID
	old.Version -= rapid.Int64Range(0, 2).Draw(t, "age") / 2
	old.Edits += int32(rapid.IntRange(0, 2).Draw(t, "unseen") / 2)
	switch rapid.SampledFrom([]string{"GetOrInsert", "GetOrInsert by id", "Patch by id", "Put by id", "PatchMany", "CompareAndSwap", "Verify"}).Draw(t, "method") {
	case "GetOrInsert":
		agree(m.getOrInsert(key, p))(t)(withCreated(documents.GetOrInsert(ctx, p)))
	case "GetOrInsert by id":
		agree(m.getOrInsert(m.byID(p.ID), p))(t)(withCreated(documents.ByID.GetOrInsert(ctx, p)))
	case "Patch by id":
		clauses, steps, _ := drawClauses(t)
		agree(m.write(m.byID(p.ID), steps...))(t)(documents.ByID.Patch(ctx, p.ID, clauses...))
	case "Put by id":
		row, err := m.write(m.byID(p.ID), overwrite(p))
		if errors.Is(err, sqlock.ErrNotFound) {
			row, err = m.insert(p)
		}
		agree(row, err)(t)(documents.ByID.Put(ctx, p))
	case "PatchMany":
		keys := []lab.DocumentKey{key, m.byID(inputs.Draw(t, "second").ID)}
		clauses, steps, _ := drawClauses(t)
		agree(m.patchMany(keys, steps))(t)(documents.PatchMany(ctx, keys, clauses...))
	case "CompareAndSwap":
		changed := old
		changed.Title, changed.Views = p.Title, p.Views
		same := refuseUnless(sqlock.ErrStale, func(d *lab.Document) bool { return *d == old })
		agree(m.write(key, same, overwrite(p)))(t)(documents.CompareAndSwap(ctx, old, changed))
	case "Verify":
		err := store.Tx(ctx, func(ctx context.Context, tx *lab.Tx) error { return tx.Documents.Verify(ctx, old) })
		require.ErrorIs(t, err, errorOf(maps.Clone(m).write(key, versionIs(old.Version))))
	}
}
