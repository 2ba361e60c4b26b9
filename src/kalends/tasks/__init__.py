"""The application's code as Kalends sees it: tasks, providers, and what they are handed."""
