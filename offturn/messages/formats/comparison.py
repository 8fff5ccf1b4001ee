from offturn.messages.hashing import content_hash as comparison_key

__all__ = ["comparison_key"]
