"""Real workers under load and seeded faults, and a checker of the five promises."""
