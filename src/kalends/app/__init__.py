"""The Scheduler and its facades."""
