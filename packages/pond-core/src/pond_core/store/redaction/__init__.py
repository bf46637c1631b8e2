"""Finding and blanking redacted values in stored bytes."""
