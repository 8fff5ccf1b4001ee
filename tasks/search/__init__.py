"""Full-text search over messages, and the recall of compacted ones."""
