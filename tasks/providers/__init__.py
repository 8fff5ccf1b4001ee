"""Model providers: one prompt in, one finished answer or a `ModelError` out."""
