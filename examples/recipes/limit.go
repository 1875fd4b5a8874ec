package recipes

import (
	"context"
	"time"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
)

// UseQuota counts units against a user's limit for the day, or gives sqlock.ErrCondition.
func (s *Service) UseQuota(ctx context.Context, user int64, now time.Time, units int64) error {
	if units < 1 {
		return ErrQuantity
	}
	first := store.InsertQuotaParams{UserID: user, Day: now.UTC(), Used: units}
	_, err := s.store.Quotas.Put(ctx, first, store.QuotaColumns.Used.Add(units))
	return err
}
