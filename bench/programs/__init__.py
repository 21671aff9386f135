"""Programs that contestants run in processes of their own."""
