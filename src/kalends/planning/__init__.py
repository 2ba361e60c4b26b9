"""The one planner: from a schedule, its ledger and the time, to what is produced and logged."""
