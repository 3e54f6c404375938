"""One reader for every kind of recording."""
