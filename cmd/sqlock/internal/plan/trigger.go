package plan

import (
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// checkNoTriggers holds the setting to the schema, because the runtime takes it on trust.
func (s *Side) checkNoTriggers(options *settings.Table) error {
	if !options.NoTriggers {
		return nil
	}
	trigger := s.Catalog.TriggerOn(s.Table)
	if trigger == nil {
		return nil
	}
	kind := "trigger"
	if trigger.Rule {
		kind = "rule"
	}
	return problem.At(options.Name.Position, "%s has no_triggers, but the schema gives %s the %s %s (%s)",
		s.FullName(), trigger.Table.FullName(), kind, trigger.Name, trigger.Position).
		Fix("remove no_triggers or, if the %s is gone, add a migration that drops it by name, with IF EXISTS", kind)
}
