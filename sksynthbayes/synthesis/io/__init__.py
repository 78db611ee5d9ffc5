"""The release file format."""
