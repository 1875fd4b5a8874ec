package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
)

// ErrTaken means that the room is booked for a part of that time.
var ErrTaken = errors.New("the room is taken")

// Book adds a booking that overlaps no other.
func (s *Service) Book(ctx context.Context, room int64, starts, ends time.Time) error {
	starts, ends = starts.UTC(), ends.UTC() // SQLite compares the times in your SQL as text.
	return s.store.Tx(ctx, func(ctx context.Context, tx *store.Tx) error {
		if _, err := tx.Rooms.Lock(ctx, room); err != nil {
			return err
		}
		overlaps, err := tx.Queries.CountOverlaps(ctx, store.CountOverlapsParams{RoomID: room, Starts: starts, Ends: ends})
		if err != nil {
			return err
		}
		if overlaps > 0 {
			return ErrTaken
		}
		_, err = tx.Bookings.Insert(ctx, store.InsertBookingParams{RoomID: room, Starts: starts, Ends: ends})
		return err
	})
}
