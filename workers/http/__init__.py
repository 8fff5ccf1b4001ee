"""What the API and the proxy share: listening, serving, and deciding who may call."""
