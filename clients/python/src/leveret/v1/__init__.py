"""Generated from proto/leveret/v1 by clients/generate."""
