"""Routes: the recordings of drives. docs/routes.md describes the format."""
