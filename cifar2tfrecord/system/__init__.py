"""The machine: storage, durable writes, locks and threads."""
