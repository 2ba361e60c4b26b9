"""What a caller can do, each written once, as plain blocking code."""
