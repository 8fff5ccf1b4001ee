"""Encrypts a tenant's provider key, so that only a worker can read it.

The key is sealed to the workers' public key (HPKE, RFC 9180). So the command that sets it needs no
secret of its own, and the key is never in plain text on its way through Redis or in the database.
"""

from base64 import b64decode, b64encode
from functools import lru_cache
from hashlib import scrypt

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite

_SUITE = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.AES_256_GCM)


def public_key(secret: str) -> str:
    """Returns the key to seal to, for the workers that have this secret."""
    return b64encode(_private_key(secret).public_key().public_bytes_raw()).decode()


def seal(text: str, public_key: str, *, tenant: str) -> str:
    """Encrypts a text. It opens only for this tenant, so it cannot be copied to another."""
    key = X25519PublicKey.from_public_bytes(b64decode(public_key))
    return b64encode(_SUITE.encrypt(text.encode(), key, info=tenant.encode())).decode()


def unseal(sealed: str, secret: str, *, tenant: str) -> str | None:
    """Returns the text, or None if it was not sealed to this secret for this tenant."""
    try:
        opened = _SUITE.decrypt(b64decode(sealed), _private_key(secret), info=tenant.encode())
        return opened.decode()
    except (InvalidTag, ValueError):
        return None


@lru_cache(maxsize=4)
def _private_key(secret: str) -> X25519PrivateKey:
    # A person may choose the secret, so the derivation is a slow one, to hinder guessing.
    seed = scrypt(secret.strip().encode(), salt=b"offturn tenants", n=2**14, r=8, p=1, dklen=32)
    return X25519PrivateKey.from_private_bytes(seed)
