"""Takes events from the lanes, applies them in batches, and sends out the results."""
