"""The renamers: they give Discord threads and Telegram topics their sessions' titles."""
