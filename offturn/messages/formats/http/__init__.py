"""The providers' HTTP APIs: their requests, their answers, and their reasons for refusing."""
