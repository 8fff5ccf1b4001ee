"""Copies the hashes of the tenants' tokens to Redis, where the API and the proxy look them up.

The database is the truth. Each worker compares the copy with it at each tick, so a change, the end
of an old token's grace and a loss of Redis are all made good in the same way.
"""

from hashlib import sha256
from itertools import chain
from typing import Any

from offturn.jsonio import dumps
from offturn.store import tenants
from offturn.tasks.service import Service
from offturn.tenancy import TOKENS_VERSION

# It begins by deleting, so that it runs on a full Redis too.
_REPLACE = f"""
if (redis.call('HGET', KEYS[1], '{TOKENS_VERSION}') or '') ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1])
for i = 2, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
return 1
"""


def refresh(service: Service) -> None:
    """Reads the tenants into this process's cache, and brings the tokens in Redis up to date."""
    key = service.keys.tenant_tokens
    while True:
        # Redis is read first, so that a slow worker cannot put back what another has replaced.
        before: Any = service.redis.hget(key, TOKENS_VERSION) or b""
        with service.database.read() as tx:
            found = tenants.every(tx)
        service.tenants.replace_all(found)
        now = service.clock()
        valid = {hash: name for name, each in found.items() for hash in each.token_hashes(now)}
        version = sha256(dumps(valid).encode()).hexdigest()
        fields = chain([TOKENS_VERSION, version], *valid.items())
        if before == version.encode() or service.redis.eval(_REPLACE, 1, key, before, *fields):
            return
