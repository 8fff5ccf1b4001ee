"""Where sentences and words end, in any script."""

import re

SENTENCE_END = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])|\s*\n\s*")
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""Thai, kana and Han, which have no spaces between words, for use in a character class."""
