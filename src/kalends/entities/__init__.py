"""The application's own tables: rows made from templates, and the workflows that track them."""
