"""A worker: a small loop for each duty, and no leader."""
