"""The steps that bring a history within its limits. `fit()` calls them in order."""
