"""Integrations with other libraries. Each needs its extra, and the core imports none."""
