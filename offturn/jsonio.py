"""JSON as offturn writes it."""

import json
from typing import Any

Json = dict[str, Any]

# ASCII output carries NUL and lone surrogates through Redis and PostgreSQL unharmed.
dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
