package arena

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Counters has, for each sequence or AUTO_INCREMENT, a statement that gives it the value that it had.
type Counters map[string]string

// Counters returns them as they are now.
func (d *Database) Counters(ctx context.Context) (Counters, error) { return d.server.counters(ctx) }

// Advance moves the counters on to where they were at the end of an earlier run, so that new rows get other ids.
func (d *Database) Advance(ctx context.Context, to Counters) error {
	for name, statement := range to {
		if statement != d.prepared[name] {
			if err := d.session.run(ctx, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

// Prepare resets the tables and runs setup, whose rows get the same ids each time.
//
// On MySQL it takes milliseconds to set a counter back. So that is done only for those that are found to have run ahead.
func (d *Database) Prepare(ctx context.Context, setup func() error) error {
	for {
		if err := d.server.restore(ctx, d); err != nil {
			return fmt.Errorf("resetting the tables: %w", err)
		}
		failure := setup()
		now, err := d.server.counters(ctx)
		if err != nil {
			return err
		}
		if d.prepared == nil {
			d.prepared = now
		}
		if !d.scrub(func(t *table) bool {
			return now[t.quoted] != d.prepared[t.quoted] || failure != nil && now[t.quoted] != ""
		}) {
			return failure
		}
	}
}

// ForgetSetup comes before a scenario whose setup may be another one. Its first reset sets every counter back.
func (d *Database) ForgetSetup() {
	d.prepared = nil
	for _, t := range d.tables {
		t.scrubbed = d.first[t.quoted] != "" && d.isUsed
	}
	d.isUsed = true
}

// NoteGaps says that rows come or go in the tables with these names, which are in lower case.
// InnoDB keeps a deleted row for a while, and locks other gaps as long as it does.
func (d *Database) NoteGaps(names []string) {
	d.scrub(func(t *table) bool { return !d.Place.Postgres && slices.Contains(names, strings.ToLower(t.name)) })
}

// ScrubAll has later resets rebuild every table, which is slower but leaves no trace of old rows. It reports whether that is news.
func (d *Database) ScrubAll() bool { return d.scrub(func(*table) bool { return true }) }

func (d *Database) scrub(wanted func(*table) bool) (changed bool) {
	for _, t := range d.tables {
		if !t.scrubbed && wanted(t) {
			t.scrubbed, changed = true, true
		}
	}
	return changed
}

// refill returns the INSERT of a table's saved rows.
func (t *table) refill(overriding string) string {
	return "INSERT INTO " + t.quoted + " (" + strings.Join(t.stored, ", ") + ") " + overriding + " SELECT * FROM " + t.saved
}
