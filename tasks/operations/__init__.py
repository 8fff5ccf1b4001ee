"""What an operator sees of the service, and can ask of it."""
