"""Plays a seeded script through real workers while things break, then checks the promises."""
